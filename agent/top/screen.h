#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "agent/model/frame_source.h"
#include "agent/top/history.h"

namespace cristat::top {

struct Size {
  size_t width = 80;
  size_t height = 24;
};

// Decides what the live view shows, and what keys do to that. It knows no terminal.
class Screen {
 public:
  // `origin` says where the values come from.
  Screen(ViewOptions view, std::string origin, bool colour)
      : view_(std::move(view)), origin_(std::move(origin)), colour_(colour) {}

  // After an error the last values stay, and the screen says that they are old.
  void Update(absl::StatusOr<Snapshot> snapshot, MonoTime now);

  // Returns false for the key that quits.
  bool Press(int key);

  // Returns as many lines as fit, none of them wider than fits.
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

  ViewOptions view_;
  const std::string origin_;
  const bool colour_;
  Frame frame_;
  History history_;
  std::string trouble_;
  MonoTime updated_at_;
  bool typing_ = false;
  int64_t first_row_ = 0;
  int64_t page_ = 1;
};

}  // namespace cristat::top
