#pragma once

#include <memory>
#include <string>

#include "absl/strings/string_view.h"
#include "agent/base/text.h"
#include "agent/net/message.h"

namespace cristat::net {

// A reply of one line, whatever `line` holds.
inline Response TextResponse(unsigned status, absl::string_view line) {
  return {.status = status, .body = std::make_shared<const std::string>(Printable(line) + "\n")};
}

}  // namespace cristat::net
