#include "agent/cluster/archive/file_name.h"

#include <re2/re2.h>

#include "absl/strings/str_format.h"
#include "absl/time/time.h"

namespace cristat::cluster::archive {
namespace {

constexpr const char* kFolderTime = "%Y-%m-%dT%H";
constexpr const char* kFileTime = "%E4Y%m%dT%H%M%SZ";

std::string FormatUtc(const char* format, WallTime time) {
  return absl::FormatTime(format, absl::FromUnixSeconds(ToUnixSeconds(time)), absl::UTCTimeZone());
}

WallTime ParseUtc(const char* format, const std::string& text) {
  absl::Time time;
  return absl::ParseTime(format, text, &time, nullptr) ? FromUnixSeconds(absl::ToUnixSeconds(time))
                                                       : kEpoch;
}

}  // namespace

std::optional<FileName> FileName::Parse(const std::string& path) {
  static const LazyRE2 kPattern = {R"([^/]+/(\w+)-(\w+)-(\d+)-(\w+)\.v1)"};
  FileName name;
  std::string time;
  std::string kind;
  if (!RE2::FullMatch(path, *kPattern, &time, RE2::Hex(&name.writer), &name.serial, &kind)) {
    return std::nullopt;
  }
  name.written_at = ParseUtc(kFileTime, time);
  name.kind = kind == "seconds" ? kSeconds : kSummaries;
  return name.Path() == path ? std::optional(name) : std::nullopt;
}

std::string FileName::Path() const {
  return absl::StrFormat("%s/%s-%08x-%d-%s.v1", FolderName(hour()),
                         FormatUtc(kFileTime, written_at), writer, serial,
                         kind == kSeconds ? "seconds" : "summaries");
}

std::string FolderName(WallTime hour) { return FormatUtc(kFolderTime, hour); }

std::optional<WallTime> ParseFolderName(const std::string& name) {
  const WallTime hour = ParseUtc(kFolderTime, name);
  return FolderName(hour) == name ? std::optional(hour) : std::nullopt;
}

}  // namespace cristat::cluster::archive
