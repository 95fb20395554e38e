// Makes a long recording out of a short one, by repeating its largest minute and its largest
// summary through the same code that keeps a recording within its size and makes its rollups. It
// ends before now.
//
//   cristat-fill-recording FROM TO MINUTES

#include <array>
#include <filesystem>
#include <iostream>

#include "absl/strings/numbers.h"
#include "agent/history/blocks/messages.h"
#include "agent/history/disk/rollup_writer.h"
#include "agent/history/disk/segment_store.h"
#include "agent/history/recording.h"

namespace cristat::history {
namespace {

constexpr int64_t kMinutesOfSummary = kSummaryStep / 1min;

stored::Block LargestBlock(Folder& folder, Segment::Kind kind) {
  stored::Block largest;
  for (const Segment& segment : std::vector(folder.List().value().segments)) {
    if (segment.kind != kind) continue;
    const BlockFile file = folder.OpenFile(segment.Name()).value();
    for (const BlockLocation& place : file.blocks) {
      stored::Block block = ReadBlock(file.descriptor.get(), place).value();
      if (block.ByteSizeLong() > largest.ByteSizeLong()) largest = std::move(block);
    }
  }
  largest.clear_events();
  return largest;
}

absl::Status Fill(const std::string& from, const std::string& to, int64_t minutes) {
  Folder source = Folder::Open(from).value();
  std::array blocks = {LargestBlock(source, Segment::kSeconds),
                       LargestBlock(source, Segment::kSummaries)};
  if (blocks[0].times_size() != 60 || !blocks[1].has_summary()) {
    return absl::NotFoundError(from + " lacks a whole minute or a summary");
  }
  std::filesystem::create_directories(to);
  Folder folder = Folder::Open(to).value();
  SpaceBudget budget{SizeLimits()};
  SegmentStore store(folder, budget);
  const int64_t start = ToUnixSeconds(Floor(WallNow() - minutes * 1min, kSummaryStep));
  const auto append = [&](Segment::Kind kind, int64_t first, int64_t last) {
    stored::Block& block = blocks[kind];
    block.set_times(0, start + first * 60);
    if (block.has_summary()) block.mutable_summary()->set_end(start + last * 60 + 59);
    PackedBlock packed = Pack(block);
    packed.header.first_sequence = first + 1;
    packed.header.last_sequence = last + 1;
    return store.Append(kind, packed).status();
  };
  // Older seconds would only be removed again.
  const auto minutes_that_fit =
      static_cast<int64_t>(SizeLimits().max_bytes / Pack(blocks[0]).payload.size());
  absl::Status status;
  for (int64_t minute = 0; minute < minutes && status.ok(); ++minute) {
    if (minute >= minutes - minutes_that_fit) status = append(Segment::kSeconds, minute, minute);
    if ((minute + 1) % kMinutesOfSummary != 0) continue;
    status.Update(append(Segment::kSummaries, minute + 1 - kMinutesOfSummary, minute));
  }
  RollupWriter rollups(folder, store);
  const auto summarized = static_cast<uint64_t>(minutes - minutes % kMinutesOfSummary);
  for (bool is_due = true; is_due && status.ok();) {
    const absl::StatusOr<bool> step =
        rollups.Step({summarized, FromUnixSeconds(start + minutes * 60)});
    status = step.status();
    is_due = step.value_or(false);
  }
  return status;
}

}  // namespace
}  // namespace cristat::history

int main(int argc, char** argv) {
  int64_t minutes = 0;
  const absl::Status status = argc == 4 && absl::SimpleAtoi(argv[3], &minutes)
                                  ? cristat::history::Fill(argv[1], argv[2], minutes)
                                  : absl::InvalidArgumentError("expected FROM TO MINUTES");
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
