#include "agent/history/disk/segment_store.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "agent/base/units.h"
#include "agent/history/blocks/block_moments.h"

namespace cristat::history {
namespace {

// The folder itself takes some room.
constexpr uint64_t kFolderOverheadBytes = 128 << 10;

// Room is made a file at a time, so a file must be a small part of the whole.
constexpr uint64_t kMinFiles = 32;
constexpr uint64_t kMaxFileBytes = SpaceBudget::kMinBytes / 4;

// Events outlast their figures until they take 1/8 of the recording, or 1/2 when the disk is short
// of space, since new figures still need room.
constexpr uint64_t kEventsDivisor = 8;
constexpr uint64_t kEventsDivisorWhenShort = 2;

// Returns a block without figures that holds the events, of which there must be some.
PackedBlock PackEvents(const std::vector<Event>& events, BlockHeader source) {
  stored::Block message;
  message.add_times(ToUnixSeconds(source.first_time));
  message.mutable_summary()->set_end(ToUnixSeconds(source.last_time));
  for (const Event& event : events) history::Encode(event, *message.add_events());
  return Pack(message, events.front().sequence, source.last_sequence);
}

}  // namespace

absl::StatusOr<uint64_t> SegmentStore::SizeOf(const std::string& name) const {
  struct stat status {};
  if (fstatat(folder_.descriptor(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0 &&
      errno != ENOENT) {
    return folder_.SystemError(name);
  }
  return status.st_size;
}

absl::Status SegmentStore::Rescan() {
  const absl::StatusOr<Folder::Listing> listing = folder_.List();
  if (!listing.ok()) return listing.status();
  stored_.clear();
  for (const std::vector<Segment>* segments : {&listing->segments, &listing->rollups}) {
    for (const Segment& segment : *segments) {
      const absl::StatusOr<uint64_t> size = SizeOf(segment.Name());
      if (!size.ok()) return size.status();
      stored_.push_back({segment, *size});
    }
  }
  const absl::StatusOr<uint64_t> journal_size = SizeOf(kJournalName);
  journal_size_ = journal_size.value_or(0);
  return journal_size.status();
}

uint64_t SegmentStore::OnDisk(uint64_t size) const {
  return (size + block_size_ - 1) / block_size_ * block_size_;
}

uint64_t SegmentStore::Used(std::optional<Segment::Kind> kind) const {
  uint64_t used = kind ? 0 : kFolderOverheadBytes + OnDisk(journal_size_);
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
  allowed_ = budget_.Allowed(
      Used(), {space.f_blocks * space.f_frsize, space.f_bavail * space.f_frsize}, MonoNow());
  while (Used() + OnDisk(bytes) > allowed_) {
    if (stored_.empty()) {
      return absl::ResourceExhaustedError(absl::StrCat(
          folder_.path(), ": only ", BytesText(static_cast<double>(allowed_)),
          " may be used, by --record-size and --record-keep-free, which is too little"));
    }
    const bool is_disk_short = allowed_ < budget_.limits().max_bytes;
    absl::Status status = Remove(ChooseToRemove(is_disk_short), is_disk_short);
    if (!status.ok()) return status;
  }
  return absl::OkStatus();
}

// A full recording shares its size among the kinds of file. One that shrinks for a full disk loses
// its seconds first.
std::vector<SegmentStore::Stored>::iterator SegmentStore::ChooseToRemove(bool is_disk_short) {
  using enum Segment::Kind;
  const auto kind_of = [](const Stored& file) { return file.segment.kind; };
  // Rollups go once the first of their summaries has.
  const auto summaries = std::ranges::find(stored_, kSummaries, kind_of);
  const auto outdated = std::ranges::find_if(stored_, [&](const Stored& file) {
    return file.segment.kind == kRollups &&
           (summaries == stored_.end() ||
            file.segment.first_sequence < summaries->segment.first_sequence);
  });
  if (outdated != stored_.end()) return outdated;
  // The last file of seconds has those that no summary has yet.
  const bool has_spare_seconds = std::ranges::count(stored_, kSeconds, kind_of) > 1;
  const bool has_spare_events =
      Used(kEvents) > allowed_ / (is_disk_short ? kEventsDivisorWhenShort : kEventsDivisor);
  const bool takes_seconds =
      has_spare_seconds &&
      (is_disk_short || (!has_spare_events && Used(kSeconds) >= Used(kSummaries) + Used(kRollups)));
  const Segment::Kind first = takes_seconds ? kSeconds : has_spare_events ? kEvents : kSummaries;
  for (const Segment::Kind kind : {first, kSeconds}) {
    const auto oldest = std::ranges::find(stored_, kind, kind_of);
    if (oldest != stored_.end()) return oldest;
  }
  return stored_.begin();
}

// Removes a file. Its events that no other file has move to a file of their own.
absl::Status SegmentStore::Remove(std::vector<Stored>::iterator file, bool is_disk_short) {
  const Stored removed = *file;
  const Segment::Kind kind = removed.segment.kind;
  stored_.erase(file);
  if (kind == Segment::kRollups) return Unlink(removed.segment.Name());
  absl::StatusOr<BlockFile> opened = folder_.OpenFile(removed.segment.Name());
  if (!opened.ok()) {
    // A file that can never be read must not block the making of room.
    return errno == EMFILE || errno == ENFILE ? opened.status() : Unlink(removed.segment.Name());
  }
  std::optional<Segment> saved;
  std::string bytes;
  for (const BlockLocation& place : opened->blocks) {
    const bool is_elsewhere =
        kind == Segment::kSeconds && place.header.last_sequence <= summarized_;
    if (kind == Segment::kEvents || place.header.events == 0 || is_elsewhere) continue;
    folder_.Read(*opened, place, [&](const stored::Block& block) {
      if (block.events().empty()) return absl::OkStatus();
      const PackedBlock events = PackEvents(EventsOf(block, place.header), place.header);
      if (!saved)
        saved = {Segment::kEvents, events.header.first_sequence, events.header.first_time};
      bytes += events.Bytes();
      return absl::OkStatus();
    });
  }
  if (is_disk_short) {
    const auto& blocks = opened->blocks;
    budget_.NoteRemoved(
        kind, blocks.empty() ? removed.segment.first_time : blocks.back().header.last_time,
        removed.size);
  }
  opened->descriptor = {};  // An open file would keep its space.
  if (!saved) return Unlink(removed.segment.Name());

  // An earlier agent may have died between writing this file and removing the other.
  std::erase_if(stored_,
                [&](const Stored& other) { return other.segment.Name() == saved->Name(); });
  uint64_t size = 0;
  absl::Status status = Unlink(saved->Name());
  const bool is_written = status.ok() && Write(saved->Name(), bytes, size).ok();
  status.Update(Unlink(removed.segment.Name()));
  if (status.ok() && !is_written) status = Write(saved->Name(), bytes, size);  // The disk was full.
  if (status.ok()) stored_.push_back({*saved, size});
  return status;
}

absl::Status SegmentStore::Unlink(const std::string& name) {
  const bool is_gone = unlinkat(folder_.descriptor(), name.c_str(), 0) == 0 || errno == ENOENT;
  return is_gone ? absl::OkStatus() : folder_.SystemError(name);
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
  if (file == stored_.end() || file->size > std::min(allowed_ / kMinFiles, kMaxFileBytes) ||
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

absl::Status SegmentStore::AppendRollup(const Segment& segment, const PackedBlock& block) {
  const std::string bytes = block.Bytes();
  if (absl::Status room = MakeRoom(0); !room.ok()) return room;
  // A recording that is so small is quick to read, and has no room to spare.
  if (bytes.size() > allowed_ / kMinFiles) return absl::OkStatus();
  if (absl::Status room = MakeRoom(bytes.size()); !room.ok()) return room;
  const std::string name = segment.Name();
  auto file = std::ranges::find_if(stored_, [&](const Stored& stored) {
    return stored.segment.kind == Segment::kRollups && stored.segment.Name() == name;
  });
  if (file == stored_.end()) file = stored_.insert(stored_.end(), {segment});
  return Write(name, bytes, file->size);
}

absl::Status SegmentStore::RemoveRollups(const Segment& segment) {
  const std::string name = segment.Name();
  std::erase_if(stored_, [&](const Stored& stored) { return stored.segment.Name() == name; });
  return Unlink(name);
}

absl::Status SegmentStore::RemoveJournal() {
  journal_size_ = 0;
  return Unlink(kJournalName);
}

}  // namespace cristat::history
