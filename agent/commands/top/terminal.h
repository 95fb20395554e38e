#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "agent/base/clock.h"
#include "agent/base/descriptor.h"
#include "agent/commands/top/line.h"

namespace cristat::top {

// Has the whole terminal, through ncurses, for as long as it lives, and leaves it as it was. The
// log is held back until then.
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

  // Returns a key, or 0 when the screen must be drawn again or `deadline` has come. Nothing means
  // that the program must end.
  std::optional<int> AwaitKey(MonoTime deadline);

 private:
  explicit Terminal(bool has_styles);

  const bool has_styles_;
  Descriptor signals_;
  Descriptor real_log_;
};

}  // namespace cristat::top
