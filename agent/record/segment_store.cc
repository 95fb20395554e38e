#include "agent/record/segment_store.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "agent/base/units.h"

namespace cristat::record {
namespace {

// The folder itself takes some room.
constexpr uint64_t kFolderSize = 128 << 10;

// A disk that fills up is just what someone will ask about, so this much is never given back,
// unless that is over a hundredth of the filesystem.
constexpr uint64_t kAlwaysKept = 16 << 20;

// Room is made a file at a time, so a file must be a small part of the whole.
constexpr uint64_t kFewestFiles = 32;

}  // namespace

absl::StatusOr<uint64_t> SegmentStore::SizeOf(const std::string& name) const {
  struct stat status {};
  if (fstatat(folder_.descriptor(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0 &&
      errno != ENOENT) {
    return folder_.SystemError(name);
  }
  return status.st_size;
}

absl::Status SegmentStore::TakeStock() {
  const absl::StatusOr<Folder::Listing> listing = folder_.List();
  if (!listing.ok()) return listing.status();
  stored_.clear();
  for (const Segment& segment : listing->segments) {
    const absl::StatusOr<uint64_t> size = SizeOf(segment.Name());
    if (!size.ok()) return size.status();
    stored_.push_back({segment, *size});
  }
  const absl::StatusOr<uint64_t> journal_size = SizeOf(kJournalName);
  journal_size_ = journal_size.value_or(0);
  return journal_size.status();
}

uint64_t SegmentStore::OnDisk(uint64_t size) const {
  return (size + block_size_ - 1) / block_size_ * block_size_;
}

uint64_t SegmentStore::Used(std::optional<Segment::Kind> kind) const {
  uint64_t used = kind ? 0 : kFolderSize + OnDisk(journal_size_);
  for (const Stored& file : stored_) {
    if (!kind || file.segment.kind == kind) used += OnDisk(file.size);
  }
  return used;
}

// Nothing is removed for its age, because one wrong step of the clock would then remove everything.
absl::Status SegmentStore::MakeRoom(uint64_t bytes) {
  struct statvfs space {};
  if (fstatvfs(folder_.descriptor(), &space) != 0) return folder_.SystemError("");
  // A filesystem that names a block larger than a page packs small files more tightly than that.
  block_size_ = std::clamp<uint64_t>(space.f_frsize, 1, getpagesize());
  const uint64_t capacity = space.f_blocks * space.f_frsize;
  const auto kept_free = static_cast<uint64_t>(static_cast<double>(capacity) * limits_.free_share);
  const uint64_t without_recording = space.f_bavail * space.f_frsize + Used();
  const uint64_t spare = without_recording - std::min(without_recording, kept_free);
  allowed_ = std::min(limits_.most_bytes, std::max(spare, std::min(kAlwaysKept, capacity / 100)));
  while (Used() + OnDisk(bytes) > allowed_) {
    if (stored_.empty()) {
      return absl::ResourceExhaustedError(absl::StrCat(
          folder_.path(), ": only ", BytesText(static_cast<double>(allowed_)),
          " may be used, by --record-size and --record-keep-free, which is too little"));
    }
    // The last file of seconds has those that no summary has yet.
    const auto is_of_seconds = [](const Stored& file) {
      return file.segment.kind == Segment::kSeconds;
    };
    const bool takes_summaries = Used(Segment::kSummaries) > Used(Segment::kSeconds) ||
                                 std::ranges::count_if(stored_, is_of_seconds) == 1;
    auto oldest = std::ranges::find_if(stored_, [&](const Stored& file) {
      return (file.segment.kind == Segment::kSummaries) == takes_summaries;
    });
    if (oldest == stored_.end()) oldest = stored_.begin();
    const std::string name = oldest->segment.Name();
    if (unlinkat(folder_.descriptor(), name.c_str(), 0) != 0 && errno != ENOENT) {
      return folder_.SystemError(name);
    }
    stored_.erase(oldest);
  }
  return absl::OkStatus();
}

absl::Status SegmentStore::Write(const std::string& name, const std::string& bytes,
                                 uint64_t& size) {
  const Descriptor file(openat(folder_.descriptor(), name.c_str(),
                               O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600));
  if (!file) return folder_.SystemError(name);
  const off_t before = lseek(file.get(), 0, SEEK_END);
  errno = ENOSPC;  // A short write sets none.
  if (write(file.get(), bytes.data(), bytes.size()) != std::ssize(bytes) ||
      fdatasync(file.get()) != 0 || (before == 0 && fsync(folder_.descriptor()) != 0)) {
    absl::Status failure = folder_.SystemError(name);
    if (before == 0) unlinkat(folder_.descriptor(), name.c_str(), 0);
    if (before > 0 && ftruncate(file.get(), before) != 0) failure = folder_.SystemError(name);
    return failure;
  }
  size = before + bytes.size();
  return absl::OkStatus();
}

absl::StatusOr<std::string> SegmentStore::Append(Segment::Kind kind, const PackedBlock& block) {
  const std::string bytes = block.Bytes();
  if (absl::Status room = MakeRoom(bytes.size()); !room.ok()) return room;
  const BlockHeader& header = block.header;
  std::optional<Current>& current = current_[kind];
  auto file = std::ranges::find_if(stored_, [&](const Stored& stored) {
    return current && stored.segment.kind == kind &&
           stored.segment.first_sequence == current->segment.first_sequence;
  });
  if (file == stored_.end() || file->size > std::min(allowed_ / kFewestFiles, kAlwaysKept / 4) ||
      header.first_time <= current->last_time || header.last_time > file->segment.LatestTime()) {
    current = Current{Segment{kind, header.first_sequence, header.first_time}};
    // An earlier agent may have died while it wrote this very block.
    const std::string name = current->segment.Name();
    unlinkat(folder_.descriptor(), name.c_str(), 0);
    std::erase_if(stored_, [&](const Stored& stored) { return stored.segment.Name() == name; });
    file = stored_.insert(stored_.end(), {current->segment});
  }
  current->last_time = header.last_time;
  std::string name = file->segment.Name();
  if (absl::Status status = Write(name, bytes, file->size); !status.ok()) return status;
  return name;
}

absl::Status SegmentStore::AppendToJournal(const PackedBlock& block) {
  const std::string bytes = block.Bytes();
  if (absl::Status room = MakeRoom(bytes.size()); !room.ok()) return room;
  return Write(kJournalName, bytes, journal_size_);
}

absl::Status SegmentStore::RemoveJournal() {
  if (unlinkat(folder_.descriptor(), kJournalName, 0) != 0 && errno != ENOENT) {
    return folder_.SystemError(kJournalName);
  }
  journal_size_ = 0;
  return absl::OkStatus();
}

}  // namespace cristat::record
