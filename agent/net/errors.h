#pragma once

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"

namespace cristat::net {

// Returns the same failure, with the flag, file or field that it concerns in front.
inline absl::Status Annotate(absl::string_view subject, const absl::Status& failure) {
  return {failure.code(), absl::StrCat(subject, ": ", failure.message())};
}

}  // namespace cristat::net
