#pragma once

#include <array>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "agent/model/coverage.h"

namespace cristat::cluster {

// Collects the gaps of one answer, and keeps their number bounded. It first gives up the names of
// pods and of nodes, which leaves each workload's missing seconds exact. Only after that does it
// widen gaps, in time or to other workloads. One thread uses it.
class GapList {
 public:
  static constexpr size_t kMaxNamedGaps = 400;
  static constexpr size_t kMaxGaps = 2000;

  // Adds a gap like `like` for each of the spans.
  void Add(const Gap& like, const Spans& spans);

  // Returns at most kMaxGaps, by their start.
  std::vector<Gap> Take();

 private:
  // The most exact detail that is left.
  enum Detail : uint8_t { kPod, kNode, kWorkload, kNamespace, kCause, kNothing };

  struct ByOwnerAndCause {
    static auto Key(const Gap& gap) {
      return std::tie(gap.workload.name, gap.namespace_name, gap.workload.kind, gap.node, gap.pod,
                      gap.cause, gap.is_temporary);
    }
    bool operator()(const Gap& a, const Gap& b) const { return Key(a) < Key(b); }
  };

  struct Part {
    void Add(Gap like, const Spans& spans);
    void Coarsen();
    void AppendTo(std::vector<Gap>& gaps) const;

    Detail detail = kPod;
    std::map<Gap, Spans, ByOwnerAndCause> groups;
    size_t ranges = 0;
  };

  // Gaps that may hide a kill are kept apart, so that the many that do not cannot crowd them into a
  // gap for anyone, which would keep all advice from shrinking.
  std::array<Part, 2> parts_;
};

}  // namespace cristat::cluster
