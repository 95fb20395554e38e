#pragma once

#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace cristat::cluster {

// A kind of object or one of its fields, as `kubectl explain` shows it.
struct Schema {
  std::string name;
  // One of OpenAPI's, or "time". With "[]" after it, the field is a list of those.
  absl::string_view type;
  std::string description;
  std::vector<Schema> fields;  // Without any, an object may have whatever members it likes.
};

// Returns the schema of a kind that the server gives, without `kind` and `apiVersion`.
Schema SchemaOf(absl::string_view kind, absl::string_view version);

}  // namespace cristat::cluster
