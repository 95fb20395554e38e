#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "agent/top/history.h"
#include "agent/top/items.h"

namespace cristat::top {

struct Size {
  size_t width = 80;
  size_t height = 24;
};

// What the live view shows, and what keys do to that. It knows no terminal.
class Screen {
 public:
  // `origin` says where the figures come from.
  Screen(Choice choice, std::string origin, bool colour)
      : choice_(std::move(choice)), origin_(std::move(origin)), colour_(colour) {}

  // After an error the last figures stay, and the screen says that they are old.
  void Update(absl::StatusOr<v1::Overview> overview, MonoTime now);

  // Returns false for the key that quits.
  bool Press(int key);

  // As many lines as fit, none of them wider than fits.
  std::vector<std::string> Draw(Size size);

 private:
  class Line;
  struct Layout;
  struct Row;

  void Type(int key);
  void MoveSort(int step);
  Layout Fit(size_t width, const std::vector<Row>& rows) const;
  void DrawTitle(Line& line) const;
  void DrawHeadings(Line& line, const Layout& layout) const;
  void DrawRow(Line& line, const Layout& layout, const Row& row) const;
  void DrawKeys(Line& line, size_t rows) const;

  Choice choice_;
  const std::string origin_;
  const bool colour_;
  v1::Overview overview_;
  History history_;
  std::string trouble_;
  MonoTime updated_at_;
  bool typing_ = false;
  int64_t first_row_ = 0;
  int64_t page_ = 1;
};

}  // namespace cristat::top
