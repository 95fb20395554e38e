#pragma once

#include <cstdint>
#include <string>

#include "absl/strings/string_view.h"

namespace cristat::serve {

// What the CRI server knows about a gRPC method. One that is unknown is still forwarded.
struct Method {
  // The answer that cristat can give by itself. IsStats and ExpeditesSampling rely on the order.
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
    // The rest are answered only when there is no runtime.
    kVersion,
    kStatus,
    kContainerList,
    kSandboxList,
    kEmptyList,
  };

  enum class Shape : uint8_t {
    kUnknown,
    kUnary,
    kServerStream,
    kEndlessStream,  // Not waited for when cristat stops.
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
  // For a reply that grows with the node: the unary method that gives the same list. Else null.
  const char* list = nullptr;

  bool IsStats() const { return answer != Answer::kNone && answer < Answer::kVersion; }

  // Returns whether the call brings the next sweep forward, because its caller may ask again in a
  // second and expect a newer sample.
  bool ExpeditesSampling() const {
    return answer != Answer::kNone && answer != Answer::kDescriptors && answer < Answer::kSnapshot;
  }
};

// `path` is such as "/runtime.v1.RuntimeService/Version".
Method FindMethod(absl::string_view path);

// Returns whether a call neither changes anything nor reveals a container's environment.
bool IsReadOnly(const Method& method, const std::string& request);

}  // namespace cristat::serve
