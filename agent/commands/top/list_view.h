#pragma once

#include <memory>
#include <string>

#include "agent/commands/table/arrange.h"
#include "agent/commands/top/line.h"
#include "agent/commands/top/player.h"

namespace cristat::top {

// Draws the node with its pods, and keeps the cursor on one of them as their order changes.
class ListView {
 public:
  void Draw(const Player& player, const table::ViewOptions& view, Page& page);

  // Moves the cursor, if the key is one that does.
  void Press(int key);

  void MoveToTop() { move_ = -INT32_MAX; }

  // Null until the list has been drawn.
  const std::shared_ptr<const Entity>& selected() const { return selected_; }

  // Returns a text such as "1-20 of 330", or "" if all rows are on the screen.
  std::string Position() const;

 private:
  std::shared_ptr<const Entity> selected_;
  int64_t cursor_ = 0;  // The node is row 0.
  int64_t move_ = 0;    // Rows to move the cursor by at the next Draw.
  int64_t first_row_ = 1;
  int64_t page_ = 1;
  int64_t rows_ = 0;
};

}  // namespace cristat::top
