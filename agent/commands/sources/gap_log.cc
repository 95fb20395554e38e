#include "agent/commands/sources/gap_log.h"

#include "agent/base/log.h"
#include "agent/history/gap_text.h"

namespace cristat {

void GapLog::Note(const remote::Cluster& cluster) {
  const auto earlier = std::exchange(logged_, {});
  std::vector<Gap> fresh;
  bool lacks_answer = false;
  for (const Gap& gap : cluster.coverage().gaps) {
    logged_.emplace(gap.node, gap.cause);
    if (!earlier.contains({gap.node, gap.cause})) fresh.push_back(gap);
    lacks_answer |= cluster.missing_nodes().contains(gap.node);
  }
  for (const std::string& line : history::DescribeGaps(fresh)) Log(line);
  if (std::exchange(lacked_answer_, lacks_answer) && !lacks_answer) Log("all nodes answer again");
}

void GapLog::Explain(remote::Cluster& cluster, TimeRange range) {
  const auto stop = [](const Moment&) { return false; };
  if (cluster.ReadMoments(range, /*prefers_summaries=*/true, stop).ok()) Note(cluster);
}

}  // namespace cristat
