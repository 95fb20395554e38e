#pragma once

#include <deque>
#include <map>
#include <string>

#include "agent/base/clock.h"
#include "agent/top/arrange.h"

namespace cristat::top {

// Keeps the CPU use of everything in the last minute, by the path of its item.
class History {
 public:
  void Add(const Frame& frame, MonoTime now);

  // Returns `width` characters, each the highest use in its part of the minute, or blank if none is
  // known. The top is the highest use of all, or a tenth of a core, so that an idle item looks
  // idle.
  std::string Sparkline(const std::string& path, size_t width) const;

 private:
  struct Point {
    MonoTime time;
    double cores;
  };

  void Add(const Item& item);

  MonoTime now_;
  std::map<std::string, std::deque<Point>> points_;
};

}  // namespace cristat::top
