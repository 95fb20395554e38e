#pragma once

#include <memory>
#include <string>
#include <vector>

#include "agent/commands/top/list_view.h"

namespace cristat::top {

// The state of the live view: turns keys into changes, and the state into lines. Terminal does the
// I/O, so tests need no terminal.
class Screen {
 public:
  // `origin` says where the values come from. The player must outlive the object.
  Screen(Player& player, table::ViewOptions view, std::string origin)
      : player_(player), view_(std::move(view)), origin_(std::move(origin)) {}

  // Returns false for the key that quits.
  bool Press(int key);

  // Returns as many lines as fit, none of them wider than fits.
  std::vector<Line> Draw(Size size);

 private:
  enum class Prompt : uint8_t { kNone, kFilter, kTime };

  bool PressTimeKey(int key);
  void PressListKey(int key);
  void Type(int key);
  void FoldFurther();
  void MoveSort(int step);
  void DrawTitle(Line& line) const;
  void DrawKeys(Line& line) const;

  Player& player_;
  table::ViewOptions view_;
  const std::string origin_;
  ListView list_;
  std::shared_ptr<const Entity> opened_;
  bool shows_help_ = false;
  Prompt prompt_ = Prompt::kNone;
  std::string typed_time_;
};

}  // namespace cristat::top
