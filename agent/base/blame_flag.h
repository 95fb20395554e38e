#pragma once

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"

namespace cristat {

// Returns the same status, with the flag and its value before the message.
inline absl::Status BlameFlag(absl::string_view flag, absl::string_view value,
                              const absl::Status& status) {
  return {status.code(), absl::StrCat(flag, " ", value, ": ", status.message())};
}

}  // namespace cristat
