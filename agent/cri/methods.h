#pragma once

#include <cstdint>
#include <string>

#include "absl/strings/string_view.h"

namespace cristat::cri {

// What cristat knows about a method. It need know nothing to forward one.
struct Method {
  // What it can answer by itself.
  enum class Answer : uint8_t {
    kNone,
    kOneContainer,
    kContainers,
    kOnePod,
    kPods,
    kDescriptors,
    kMetrics,
    kOverview,
    // Only when there is no runtime:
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
    kEndlessStream,  // not waited for when stopping
  };

  enum class Effect : uint8_t {
    kUnknown,
    kReads,
    kReadsUnlessVerbose,       // field 2 of the request asks for secrets
    kReadsUnlessVerboseFirst,  // field 1 does
    kChangesContainers,
  };

  Shape shape = Shape::kUnknown;
  Effect effect = Effect::kUnknown;
  Answer answer = Answer::kNone;
  // For a method whose reply grows with the node: the unary method that gives that list.
  const char* list = nullptr;

  bool IsStats() const { return answer != Answer::kNone && answer < Answer::kVersion; }

  // Whether its caller may ask again in a second, and expect a newer sample by then.
  bool HurriesSampling() const {
    return IsStats() && answer != Answer::kDescriptors && answer != Answer::kOverview;
  }
};

// `path` is such as "/runtime.v1.RuntimeService/Version".
Method FindMethod(absl::string_view path);

// Whether a call neither changes anything nor reveals a container's environment.
bool IsHarmless(const Method& method, const std::string& request);

}  // namespace cristat::cri
