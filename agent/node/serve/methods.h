#pragma once

#include <cstdint>
#include <string>

#include "absl/strings/string_view.h"

namespace cristat::serve {

// Says what cristat knows about a method. It needs to know nothing to forward one.
struct Method {
  // Names the answer that cristat can give by itself.
  enum class Answer : uint8_t {
    kNone,
    kOneContainer,
    kContainers,
    kOnePod,
    kPods,
    kDescriptors,
    kMetrics,
    kSnapshot,
    kUpgradeNeeded,  // For a call of the agent's own service that it no longer has.
    // It answers the rest only when there is no runtime.
    kVersion,
    kStatus,
    kContainerList,
    kSandboxList,
    kNothingListed,
  };

  enum class Shape : uint8_t {
    kUnknown,
    kUnary,
    kServerStream,
    kEndlessStream,  // It is not waited for when cristat stops.
  };

  enum class Effect : uint8_t {
    kUnknown,
    kReads,
    kReadsUnlessVerbose,       // Field 2 of the request asks for secrets.
    kReadsUnlessVerboseFirst,  // Field 1 of the request asks for secrets.
    kChangesContainers,
  };

  Shape shape = Shape::kUnknown;
  Effect effect = Effect::kUnknown;
  Answer answer = Answer::kNone;
  // If the reply grows with the node, this names the unary method that gives that list.
  const char* list = nullptr;

  bool IsStats() const { return answer != Answer::kNone && answer < Answer::kVersion; }

  // Returns whether its caller may ask again in a second, and expect a newer sample by then.
  bool ExpeditesSampling() const {
    return answer != Answer::kNone && answer != Answer::kDescriptors && answer < Answer::kSnapshot;
  }
};

// `path` is such as "/runtime.v1.RuntimeService/Version".
Method FindMethod(absl::string_view path);

// Returns whether a call neither changes anything nor reveals a container's environment.
bool IsHarmless(const Method& method, const std::string& request);

}  // namespace cristat::serve
