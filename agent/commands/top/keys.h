#pragma once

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

}  // namespace cristat::top
