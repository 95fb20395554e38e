#pragma once

#include <compare>
#include <optional>
#include <string>

#include "agent/cluster/archive/part.h"

namespace cristat::cluster::archive {

// Names a file of the archive, such as 2026-01-05T03/20260105T031510Z-5f0e12ab-17-summaries.v1.
// The time is that of writing, so a replica finds what others add by listing the newest folders.
struct FileName {
  // Returns nothing for a path that Path would not have made.
  static std::optional<FileName> Parse(const std::string& path);

  std::string Path() const;
  WallTime hour() const { return Floor(written_at, 1h); }
  auto operator<=>(const FileName&) const = default;

  WallTime written_at;  // A whole second.
  uint32_t writer = 0;  // Each process draws its own.
  uint32_t serial = 0;
  Kind kind = kSummaries;
};

std::string FolderName(WallTime hour);
std::optional<WallTime> ParseFolderName(const std::string& name);

}  // namespace cristat::cluster::archive
