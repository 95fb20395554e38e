#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace cristat::top {

struct Size {
  size_t width = 80;
  size_t height = 24;
};

enum class Style : uint8_t { kPlain, kBold, kFaint, kInverse, kAlarm, kWarning, kChart };

// A line of the screen, cut off at its edge. Every character added must be one cell wide.
class Line {
 public:
  struct Piece {
    std::string text;
    Style style;
  };

  explicit Line(size_t width) : room_(width) {}

  Line& Add(absl::string_view text, Style style = Style::kPlain) {
    size_t end = 0;
    for (; end < text.size(); ++end) {
      if ((text[end] & 0xC0) == 0x80) continue;
      if (room_ == 0) break;
      --room_;
    }
    pieces_.push_back({std::string{text.substr(0, end)}, style});
    return *this;
  }

  size_t room() const { return room_; }
  const std::vector<Piece>& pieces() const { return pieces_; }

 private:
  size_t room_;
  std::vector<Piece> pieces_;
};

// Collects the lines of a part of the screen.
class Page {
 public:
  explicit Page(Size size) : size_(size) {}

  Size size() const { return size_; }
  size_t room() const { return size_.height - std::min(size_.height, lines_.size()); }
  Line& NewLine() { return lines_.emplace_back(size_.width); }

  // Returns exactly as many lines as fit.
  std::vector<Line> Take() && {
    lines_.resize(size_.height, Line(size_.width));
    return std::move(lines_);
  }

 private:
  Size size_;
  std::vector<Line> lines_;
};

}  // namespace cristat::top
