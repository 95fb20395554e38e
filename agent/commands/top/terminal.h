#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "agent/base/clock.h"
#include "agent/base/descriptor.h"
#include "agent/commands/top/line.h"

namespace cristat::top {

// Owns the terminal, through ncurses, and restores it when destroyed. Log lines are held back until
// then. Main thread only.
class Terminal {
 public:
  // Returns whether there is a terminal that can be drawn on and typed at.
  static bool Exists();

  // Call before any thread starts, so that the signals come here.
  static void ReserveSignals();

  static absl::StatusOr<std::unique_ptr<Terminal>> Open(bool has_styles);
  Terminal(const Terminal&) = delete;
  ~Terminal();

  static Size size();
  void Show(const std::vector<Line>& lines) const;

  // Returns a key, or 0 when the screen must be drawn again or `deadline` has come. Returns nullopt
  // on a hangup or a signal to quit.
  std::optional<int> AwaitKey(MonoTime deadline);

 private:
  explicit Terminal(bool has_styles);

  const bool has_styles_;
  Descriptor signals_;
  Descriptor real_log_;
};

}  // namespace cristat::top
