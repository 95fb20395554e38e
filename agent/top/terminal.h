#pragma once

#include <termios.h>

#include <optional>
#include <string>
#include <vector>

#include "agent/base/clock.h"
#include "agent/base/descriptor.h"
#include "agent/top/screen.h"

namespace cristat::top {

// Has the whole terminal for as long as it lives, and leaves it as it was. The log is held back
// until then.
class Terminal {
 public:
  // Returns whether there is a terminal that can be drawn on and typed at.
  static bool Exists();

  // Call before any thread starts, so that the signals come here.
  static void ReserveSignals();

  Terminal();
  Terminal(const Terminal&) = delete;
  ~Terminal();

  static Size size();
  static void Show(const std::vector<std::string>& lines);

  // Returns when keys are pressed, the screen must be drawn again, or `deadline` has come.
  // Nothing means that the program must end.
  std::optional<std::vector<int>> AwaitKeys(MonoTime deadline);

 private:
  void Enter();
  void Leave() const;

  termios original_{};
  Descriptor signals_;
  Descriptor real_log_;
};

}  // namespace cristat::top
