#include "agent/cluster/join/range_fit.h"

namespace cristat::cluster {

TimeRange FitRange(TimeRange range, WallTime newest, const std::vector<AdmittedAnswer>& answers) {
  TimeRange widest = range;
  bool has_newer = false;
  for (const AdmittedAnswer& answer : answers) {
    if (answer.blocks.empty()) continue;
    const WallTime first = answer.blocks.front().span.since;
    const HeldBlock& last = answer.blocks.back();
    widest = widest.Hull({first, last.span.until});
    // Seconds that are too new can simply be left out.
    has_newer |= last.is_summary && last.span.until > newest;
  }
  return {widest.since, has_newer && newest < range.until ? newest : widest.until};
}

void PreferSeconds(TimeRange range, std::vector<AdmittedAnswer>& answers) {
  const auto has_seconds = [](const AdmittedAnswer& answer) {
    return !std::ranges::all_of(answer.blocks, &HeldBlock::is_summary);
  };
  if (range.until - range.since >= kSummaryStep || std::ranges::none_of(answers, has_seconds)) {
    return;
  }
  for (AdmittedAnswer& answer : answers) {
    std::erase_if(answer.blocks, [&](const HeldBlock& block) {
      const bool reaches_beyond = block.span.Within(range) != block.span;
      if (reaches_beyond) answer.recorded.Remove(block.span);
      return reaches_beyond;
    });
  }
}

}  // namespace cristat::cluster
