#include "agent/history/disk/folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <memory>
#include <system_error>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "agent/base/log.h"
#include "agent/history/blocks/messages.h"

namespace cristat::history {
namespace {

// Every file of a recording, in any version, has a name that ends in ".v" and that version.
int VersionOf(absl::string_view name) {
  const size_t dot = name.rfind(".v");
  int version = 0;
  return dot != absl::string_view::npos && absl::SimpleAtoi(name.substr(dot + 2), &version)
             ? version
             : 0;
}

std::optional<Segment> ParseName(absl::string_view name) {
  const std::vector<absl::string_view> parts = absl::StrSplit(name, absl::ByAnyChar("-."));
  Segment segment;
  int64_t second = 0;
  if (parts.size() != 4 || !absl::SimpleAtoi(parts[1], &segment.first_sequence) ||
      !absl::SimpleAtoi(parts[2], &second)) {
    return std::nullopt;
  }
  const auto* kind = std::ranges::find(Segment::kKindNames, parts[0]);
  if (kind == Segment::kKindNames.end()) return std::nullopt;
  segment.kind = static_cast<Segment::Kind>(kind - Segment::kKindNames.begin());
  segment.first_time = FromUnixSeconds(second);
  return segment.Name() == name ? std::optional(segment) : std::nullopt;
}

absl::Status ErrorAbout(absl::string_view path) {
  const absl::StatusCode code =
      errno == ENOENT ? absl::StatusCode::kNotFound : absl::StatusCode::kUnavailable;
  return {code, absl::StrCat(path, ": ", std::generic_category().message(errno))};
}

}  // namespace

std::string Segment::Name() const {
  return absl::StrFormat("%s-%012d-%d.v%d", kKindNames[kind], first_sequence,
                         ToUnixSeconds(first_time), kFormatVersion);
}

absl::StatusOr<Folder> Folder::Open(const std::string& path) {
  Descriptor descriptor(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!descriptor) return ErrorAbout(path);
  return Folder(path, std::move(descriptor));
}

bool Folder::IsGone() const {
  struct stat held {};
  struct stat named {};
  if (fstat(descriptor(), &held) != 0) return false;
  if (stat(path_.c_str(), &named) != 0) return errno == ENOENT;
  return held.st_nlink == 0 || held.st_ino != named.st_ino || held.st_dev != named.st_dev;
}

absl::Status Folder::SystemError(absl::string_view name) const {
  return ErrorAbout(name.empty() ? path_ : absl::StrCat(path_, "/", name));
}

absl::StatusOr<Folder::Listing> Folder::List() const {
  const std::unique_ptr<DIR, int (*)(DIR*)> entries(
      fdopendir(openat(descriptor(), ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC)), closedir);
  if (!entries) return SystemError("");
  Listing listing;
  while (const dirent* entry = readdir(entries.get())) {
    const absl::string_view name = entry->d_name;
    if (VersionOf(name) > kFormatVersion) {
      return absl::FailedPreconditionError(absl::StrCat(
          path_, " holds a recording of format ", VersionOf(name), ", and this cristat knows only ",
          kFormatVersion, ", so upgrade it or use another folder"));
    }
    if (const std::optional<Segment> segment = ParseName(name)) {
      (segment->kind == Segment::kRollups ? listing.rollups : listing.segments).push_back(*segment);
    } else if (name != "." && name != ".." && name != kJournalName) {
      listing.has_other_files = true;
    }
  }
  std::ranges::sort(listing.segments, {}, &Segment::first_sequence);
  return listing;
}

Descriptor Folder::OpenToRead(const std::string& name) const {
  return Descriptor(openat(descriptor(), name.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
}

absl::StatusOr<BlockFile> Folder::OpenFile(const std::string& name) {
  BlockFile file{name, OpenToRead(name)};
  // The writer may have removed it since it was listed.
  if (!file.descriptor && errno != ENOENT) return SystemError(name);
  file.blocks = FindBlocks(file.descriptor.get(), [&](uint64_t offset, uint64_t size) {
    file.is_damaged = true;
    ReportDamage(name, offset, absl::StrCat(size, " bytes are torn or have no header"));
  });
  return file;
}

void Folder::Read(const BlockFile& file, const BlockLocation& place,
                  absl::FunctionRef<absl::Status(stored::Block&)> use) {
  stored::Block block;
  if (!Read(file, place, block)) return;
  const absl::Status status = use(block);
  if (!status.ok()) ReportDamage(file.name, place.offset, status.message());
}

bool Folder::Read(const BlockFile& file, const BlockLocation& place,
                  google::protobuf::MessageLite& message) {
  const Descriptor reopened = file.descriptor ? Descriptor() : OpenToRead(file.name);
  if (!file.descriptor && !reopened && errno == ENOENT) return false;
  const absl::Status status =
      ReadMessage((reopened ? reopened : file.descriptor).get(), place, message);
  if (!status.ok()) ReportDamage(file.name, place.offset, status.message());
  return status.ok();
}

void Folder::DropCache(const std::string& name) const {
  posix_fadvise(OpenToRead(name).get(), 0, 0, POSIX_FADV_DONTNEED);
}

void Folder::ReportDamage(const std::string& name, uint64_t offset, absl::string_view cause) {
  if (!reported_.emplace(name, offset).second) return;
  Log(absl::StrCat(path_, "/", name, ": passing over a damaged block at byte ", offset, ": ",
                   cause));
}

}  // namespace cristat::history
