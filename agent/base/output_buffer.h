#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <string>

#include "absl/strings/string_view.h"

namespace cristat {

// Writes up to 20 digits at `at`, and returns where they end.
inline char* WriteInteger(uint64_t value, char* at) {
  return std::to_chars(at, at + 20, value).ptr;
}

// Overwrites a string from its start, reusing its memory, and trims it when destroyed. Unlike
// std::string::append it is inlined, which halves the time of an encoding made of small pieces.
class OutputBuffer {
 public:
  explicit OutputBuffer(std::string& text)
      : text_(text), at_(text.data()), end_(at_ + text.size()) {}
  OutputBuffer(const OutputBuffer&) = delete;
  ~OutputBuffer() { text_.resize(size()); }

  size_t size() const { return at_ - text_.data(); }
  char* data() { return text_.data(); }

  // Returns room for `count` bytes. Say with Advance where they ended.
  char* Reserve(size_t count) {
    if (static_cast<size_t>(end_ - at_) < count) Grow(count);
    return at_;
  }
  void Advance(char* end) { at_ = end; }
  void Truncate(size_t size) { at_ = text_.data() + size; }

  void Append(absl::string_view piece) {
    Advance(std::copy(piece.begin(), piece.end(), Reserve(piece.size())));
  }
  void Append(char c) {
    *Reserve(1) = c;
    ++at_;
  }

 private:
  [[gnu::noinline]] void Grow(size_t count) {
    const size_t used = size();
    // Small steps are enough, since the string doubles its capacity itself.
    text_.resize(used + count + std::min<size_t>(used, 64 << 10));
    at_ = text_.data() + used;
    end_ = text_.data() + text_.size();
  }

  std::string& text_;
  char* at_;
  char* end_;
};

}  // namespace cristat
