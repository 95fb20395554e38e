#include <unistd.h>

#include "agent/node/collectors/cgroup_collector.h"
#include "cgroups/memory.h"

namespace cristat {
namespace {

class MemoryDetailProbe final : public Probe<MemoryDetail, MemoryDetail> {
 public:
  MemoryDetailProbe(const ProbeContext& context, const Target& target)
      : context_(context), cgroup_(context.host.layout, target.cgroup) {}

  std::optional<Reading> Read(const ReadHints<Reading>& hints) override {
    const Sample<Memory>* memory = hints.inputs.memory.Find(hints.target);
    const bool is_known = memory != nullptr && memory->detail && IsRecent(*memory, hints.now);
    std::optional<MemoryDetail> detail = is_known ? memory->detail : ReadFiles(memory, hints);
    if (!detail) return std::nullopt;
    if (is_known) hints.now = {memory->time, hints.now.MonoTimeOf(memory->time)};
    detail->own_oom_kills =
        oom_kills_.Get(context_.oom, [this] { return cgroup_.ReadOwnOomKills(context_.reader); });
    return detail;
  }

  MemoryDetail Convert(const Reading& reading, Instant /*time*/) override { return reading; }

 private:
  std::optional<MemoryDetail> ReadFiles(const Memory* memory, const ReadHints<Reading>& hints) {
    procfs::FileReader& reader = context_.reader;
    const Count limit = memory != nullptr ? memory->limits.limit : std::nullopt;
    MemoryDetail detail{.peak = cgroup_.ReadPeak(reader)};
    detail.kernel =
        memory != nullptr && memory->kernel ? memory->kernel : cgroup_.ReadKernel(reader);
    const bool has_same_limit = std::exchange(limit_, limit) == limit;
    if (has_same_limit && HasStayedLow(detail.peak, hints.last)) {
      detail.limit_hits = hints.last->limit_hits;
    } else {
      const cgroups::MemoryEvents events = cgroup_.ReadEvents(reader);
      detail.limit_hits = events.max;
      detail.high_hits = events.high;
    }
    // `detail.kernel` may come from a later cgroup of the same name, so it does not prove that this
    // one exists.
    const bool had_files = hints.last != nullptr && (hints.last->peak || hints.last->limit_hits);
    if (!detail.peak && !detail.limit_hits && (had_files || !detail.kernel)) return std::nullopt;
    return detail;
  }

  // Returns whether the cgroup cannot have hit its limit since the last reading. On v2 the count
  // includes the hits of descendants, of which the peak says nothing.
  bool HasStayedLow(Count peak, const Reading* last) const {
    // The largest charge is a huge page, which is as much as one page of 8-byte entries can map.
    const auto page = static_cast<uint64_t>(getpagesize());
    const uint64_t huge_page = page / 8 * page;
    return cgroup_.limits_folder().v1() && last != nullptr && last->limit_hits && limit_ && peak &&
           peak >= last->peak && *peak + 2 * huge_page < *limit_ / 2;
  }

  const ProbeContext& context_;
  cgroups::MemoryReader cgroup_;
  Count limit_;
  WatchedOomKills oom_kills_;
};

}  // namespace

std::unique_ptr<Collector> MakeMemoryDetailCollector(const LinuxContext& context) {
  return MakeCgroupCollector<MemoryDetailProbe>(
      context, {.table = &Frame::memory_detail, .skip_rule = SkipRule::kPodUnchangedAndIdle});
}

}  // namespace cristat
