#include "agent/history/recording.h"

#include "absl/strings/str_cat.h"
#include "agent/base/time/times.h"

namespace cristat {

std::string Describe(const Extent& extent) {
  std::string text = absl::StrCat("the recording holds ", TimeText(extent.figures_since), " to ",
                                  TimeWithZoneText(extent.all.until));
  if (extent.seconds_since > extent.figures_since) {
    absl::StrAppend(&text, ", to the second from ", TimeText(*extent.seconds_since));
  }
  if (extent.all.since < extent.figures_since) {
    absl::StrAppend(&text, ", and only events from ", TimeText(extent.all.since));
  }
  return text;
}

}  // namespace cristat
