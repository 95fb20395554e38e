#pragma once

#include <vector>

#include "absl/strings/string_view.h"

namespace cristat::top {

// A key is a byte that was typed, or one of these.
enum KeyCode : int {
  kEnter = '\n',
  kEscape = 0x1B,
  kBackspace = 0x7F,
  kUp = 256,
  kDown,
  kRight,
  kLeft,
  kPageUp,
  kPageDown,
  kHome,
  kEnd,
};

// Returns the keys in one read from a terminal. Sequences of other keys are dropped.
std::vector<int> ParseKeys(absl::string_view input);

}  // namespace cristat::top
