#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "agent/kube/reviews.h"
#include "agent/model/label_selector.h"
#include "agent/net/message.h"

namespace cristat::cluster {

// Selects by name and namespace, as in "metadata.name!=web-0".
class FieldSelector {
 public:
  // An error is InvalidArgument.
  static absl::StatusOr<FieldSelector> Parse(absl::string_view text);

  bool Matches(absl::string_view namespace_name, absl::string_view name) const;

  // Returns the name if the selector asks for exactly one, and otherwise "".
  std::string OnlyName() const;

 private:
  struct Term {
    bool is_name;
    bool wants_equal;
    std::string value;
  };

  std::vector<Term> terms_;
};

// Reads a request as Kubernetes does. Authorisation and routing both go by the result, so they
// cannot disagree about what a path means.
kube::Action ActionOf(const net::Request& request);

// A request for a resource, with its selectors parsed.
struct ApiRequest : kube::Action {
  // An error is InvalidArgument, and names the parameter.
  static absl::StatusOr<ApiRequest> Parse(kube::Action action, const net::Request& request);

  std::string ApiVersion() const { return group + "/" + version; }

  LabelSelector labels;
  LabelSelector metric_labels;
  FieldSelector fields;
  bool wants_table = false;
  enum class RowObject : uint8_t { kNone, kMetadata, kWhole };
  RowObject row_object = RowObject::kMetadata;  // From the parameter includeObject.
};

}  // namespace cristat::cluster
