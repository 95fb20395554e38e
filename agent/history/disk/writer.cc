#include "agent/history/disk/writer.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <ranges>

#include "absl/strings/str_cat.h"
#include "agent/history/aggregator.h"
#include "agent/history/blocks/block_builder.h"
#include "agent/history/blocks/block_moments.h"

namespace cristat::history {
namespace {

// A starved agent misses seconds all the time, and a summary for each would push out its past.
// With this limit the summaries take at most twice the room.
constexpr int kMaxCutsPerHour = 12;

// Returns whether `next` comes after `before`, and in the same step of the clock.
bool Continues(WallTime before, WallTime next, Duration step) {
  return next > before && Floor(next, step) == Floor(before, step);
}

// A summary's increases begin at the values of its first second, and a reader finds the rise into
// that second from the summary before. It cannot if the row has since passed to another pod or
// container of the same name, so this adds that rise. `before` is the second before `first`.
void AddFirstRises(const Moment& before, const Moment& first, Moment& summary) {
  for (Row& row : summary.rows) {
    if (row.stats->first_created_at == row.entity->created_at) continue;
    const auto is_replaced = [&](const Row& it) {
      return it.entity->created_at == row.stats->first_created_at &&
             it.entity->key == row.entity->key;
    };
    const auto from = std::ranges::find_if(before.rows, is_replaced);
    const auto to = std::ranges::find_if(first.rows, is_replaced);
    if (from == before.rows.end() || to == first.rows.end()) continue;
    auto stats = std::make_shared<SummaryStats>(*row.stats);
    for (const FigureInfo& info : kFigures) {
      // Each second says itself how many of its OOM kills are new.
      if (info.over_time != FigureInfo::kCounter || info.figure == Figure::kOomKills) continue;
      const Value low = from->figures[info.figure];
      const Value high = to->figures[info.figure];
      if (low && high) stats->increases.Add(info.figure, std::max(*high - *low, 0.0));
    }
    row.stats = std::move(stats);
  }
}

}  // namespace

absl::StatusOr<std::unique_ptr<Writer>> Writer::Open(const std::string& path,
                                                     std::shared_ptr<SpaceBudget> budget) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (error) return absl::UnavailableError(absl::StrCat(path, ": ", error.message()));
  absl::StatusOr<Folder> folder = Folder::Open(path);
  if (!folder.ok()) return folder.status();
  if (flock(folder->descriptor(), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) return folder->SystemError("");
    return absl::AlreadyExistsError(absl::StrCat("another agent is recording to ", path));
  }
  const absl::StatusOr<Folder::Listing> listing = folder->List();
  if (!listing.ok()) return listing.status();
  // A folder that has other uses keeps its mode. The files are private in any case.
  if (!listing->has_other_files) fchmod(folder->descriptor(), 0700);
  std::unique_ptr<Writer> writer(new Writer(*std::move(folder), std::move(budget)));
  if (absl::Status status = writer->Resume(listing->segments); !status.ok()) return status;
  return writer;
}

absl::Status Writer::Resume(const std::vector<Segment>& segments) {
  // A name counts too, so that none is used twice even if all of its blocks are damaged.
  if (!segments.empty()) last_sequence_ = segments.back().first_sequence;
  for (const Segment::Kind kind : {Segment::kEvents, Segment::kSummaries, Segment::kSeconds}) {
    bool has_whole_block = false;
    for (const Segment& segment : std::views::reverse(segments)) {
      if (segment.kind != kind) continue;
      const absl::StatusOr<BlockFile> file = folder_.OpenFile(segment.Name());
      if (!file.ok()) return file.status();
      for (const BlockLocation& place : std::views::reverse(file->blocks)) {
        const uint64_t sequence = place.header.last_sequence;
        last_sequence_ = std::max(last_sequence_, sequence);
        // After a power cut the newest block may have its header only, and is then made again.
        has_whole_block = has_whole_block || ReadBlock(file->descriptor.get(), place).ok();
        if (!has_whole_block) continue;
        last_merged_ = std::max(last_merged_, sequence);
        if (kind != Segment::kSeconds) last_summarized_ = std::max(last_summarized_, sequence);
        if (sequence > last_summarized_) unsummarized_.push_front({file->name, place.header});
      }
      if (has_whole_block && segment.first_sequence <= last_summarized_) break;
    }
  }
  store_.NoteSummarized(last_summarized_);
  return store_.Rescan();
}

absl::Status Writer::Append(PackedBlock block) {
  BlockHeader& header = block.header;
  if (journal_ends_ != header.first_time - 1s ||
      !Continues(*journal_ends_, header.first_time, 1min) || store_.IsJournalLarge()) {
    if (absl::Status status = MergeJournal(); !status.ok()) return status;
    journal_begins_ = header.first_time;
  }
  if (absl::Status status = Summarize(); !status.ok()) return status;
  header.first_sequence = header.last_sequence = ++last_sequence_;
  journal_ends_ = header.last_time;
  return store_.AppendToJournal(block);
}

absl::StatusOr<bool> Writer::UpdateRollups() {
  if (!journal_ends_) return false;
  return rollups_.Step({last_summarized_, unsummarized_.empty()
                                              ? *journal_ends_
                                              : unsummarized_.front().header.first_time});
}

absl::Status Writer::MergeJournal() {
  const absl::StatusOr<BlockFile> journal = folder_.OpenFile(kJournalName);
  if (!journal.ok()) return journal.status();
  BlockBuilder builder;
  stored::Carryover carryover;
  uint64_t first_sequence = 0;
  for (const BlockLocation& place : journal->blocks) {
    last_sequence_ = std::max(last_sequence_, place.header.last_sequence);
    // An agent may have died between merging the journal and removing it.
    if (place.header.last_sequence <= last_merged_) continue;
    if (first_sequence == 0) first_sequence = place.header.first_sequence;
    folder_.Read(*journal, place, [&](stored::Block& block) {
      for (const Event& event : EventsOf(block, place.header)) builder.Add(event);
      carryover = std::move(*block.mutable_carryover());
      return VisitMoments(block, {}, [&](const Moment& moment) {
        if (builder.moments() < kMaxMoments && !moment.is_summary) builder.Add(moment);
        return true;
      });
    });
  }
  if (absl::Status status = store_.Rescan(); !status.ok()) return status;
  if (builder.moments() > 0) {
    stored::Block message = builder.Take();
    *message.mutable_carryover() = std::move(carryover);
    const PackedBlock block = Pack(message, first_sequence, last_sequence_);
    const absl::StatusOr<std::string> file = store_.Append(Segment::kSeconds, block);
    // A journal that leaves no room for merging it would stop the recording for good.
    if (absl::IsResourceExhausted(file.status())) store_.RemoveJournal().IgnoreError();
    if (!file.ok()) return file.status();
    unsummarized_.push_back({*file, block.header});
    last_merged_ = last_sequence_;
  }
  return store_.RemoveJournal();
}

absl::Status Writer::ReadMinute(const Minute& minute,
                                absl::FunctionRef<absl::Status(stored::Block&)> use) {
  const absl::StatusOr<BlockFile> file = folder_.OpenFile(minute.file);
  if (!file.ok()) return file.status();
  for (const BlockLocation& place : file->blocks) {
    if (place.header.first_sequence == minute.header.first_sequence)
      folder_.Read(*file, place, use);
  }
  // The pages would count toward the agent's working set, and are hardly needed again.
  posix_fadvise(file->descriptor.get(), 0, 0, POSIX_FADV_DONTNEED);
  return absl::OkStatus();
}

// Makes the oldest summary that is due, if any. One at a time keeps the journal from waiting long.
absl::Status Writer::Summarize() {
  const BlockHeader next{.first_time = journal_begins_};
  const auto continues = [&](const BlockHeader& before, const BlockHeader& after) {
    return Continues(before.last_time, after.first_time, kSummaryStep) &&
           (after.first_time == before.last_time + 1s || cuts_ >= kMaxCutsPerHour);
  };
  if (unsummarized_.empty()) return absl::OkStatus();
  size_t count = 1;
  while (count < unsummarized_.size() &&
         continues(unsummarized_[count - 1].header, unsummarized_[count].header)) {
    ++count;
  }
  if (count == unsummarized_.size() && continues(unsummarized_.back().header, next)) {
    return absl::OkStatus();
  }
  const BlockHeader& after = count < unsummarized_.size() ? unsummarized_[count].header : next;
  const WallTime end = unsummarized_[count - 1].header.last_time;
  if (Continues(end, after.first_time, kSummaryStep)) ++cuts_;
  if (!Continues(end, after.first_time, 1h)) cuts_ = 0;
  uint64_t first_sequence = 0;  // The first minutes may have made way already.
  Aggregator aggregator;
  BlockBuilder builder;
  Moment first;
  const std::optional<Minute> earlier = std::exchange(summarized_, unsummarized_[count - 1]);
  for (; count > 0; --count, unsummarized_.pop_front()) {
    const BlockHeader& header = unsummarized_.front().header;
    last_summarized_ = header.last_sequence;
    absl::Status status = ReadMinute(unsummarized_.front(), [&](const stored::Block& block) {
      if (first_sequence == 0) first_sequence = header.first_sequence;
      for (const Event& event : EventsOf(block, header)) builder.Add(event);
      return VisitMoments(block, {}, [&](const Moment& moment) {
        if (!aggregator.span()) first = moment;
        aggregator.Add(moment);
        return true;
      });
    });
    if (!status.ok()) return status;
  }
  if (!aggregator.span()) return absl::OkStatus();
  Moment summary = aggregator.Take();
  if (earlier) {
    absl::Status status = ReadMinute(*earlier, [&](const stored::Block& block) {
      return VisitMoments(block, {{first.time - 1s, first.time - 1s}}, [&](const Moment& before) {
        AddFirstRises(before, first, summary);
        return false;
      });
    });
    if (!status.ok()) return status;
  }
  builder.Add(summary);
  store_.NoteSummarized(last_summarized_);
  return store_.Append(Segment::kSummaries, Pack(builder.Take(), first_sequence, last_summarized_))
      .status();
}

}  // namespace cristat::history
