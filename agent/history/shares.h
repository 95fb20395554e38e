#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "agent/base/rate_limit.h"
#include "agent/model/event.h"
#include "agent/model/moment.h"
#include "agent/model/node_samples.h"

namespace cristat::history {

// One namespace's room for labels. A label that its pods repeat is paid for once, since a block is
// compressed.
class LabelPool {
 public:
  explicit LabelPool(size_t bytes) : left_(bytes) {}

  // Returns the labels that fit into `own_bytes` and the pool, which is charged for them.
  // Well-known keys such as `app` come first, and then the shortest labels.
  Labels Take(const Labels& labels, size_t own_bytes);

 private:
  size_t left_;
  absl::flat_hash_set<Labels::value_type> paid_;
};

// Keeps each pod and namespace to its share of a recording, so that none can push out the past of
// the others. A pod has a fixed allowance of label bytes, of rows for its containers and volumes,
// and of events. For more labels and rows it draws on a pool of its namespace, in proportion to
// --record-size. A pod's own row is always kept. The recorder's thread uses it.
class RecordingShares {
 public:
  explicit RecordingShares(uint64_t recording_bytes);

  // Returns the part of the moment that may be stored, or nullopt if all may. Also thins `events`,
  // and adds one for each pod that begins to lose something.
  std::optional<Moment> Fit(const Moment& moment, MonoTime now, std::vector<Event>& events);

  // Totals of OOM kills carry their pods' labels for Prometheus. This cuts those down likewise.
  OomKills Fit(OomKills totals) const;

 private:
  using PodName = std::pair<std::string, std::string>;  // Namespace and name.
  enum Loss : uint8_t { kLabels, kRows, kEvents };

  struct CutPod {
    std::shared_ptr<const Entity> whole;
    std::shared_ptr<const Entity> cut;
  };

  LabelPool& PoolOf(const std::string& namespace_name);
  void CutLabels(const std::vector<const Row*>& pods);
  void CutEvents(MonoTime now, std::vector<Event>& events);
  void Announce(const Entity& pod, Loss loss, MonoTime now);

  const size_t label_pool_;  // Bytes per namespace.
  const size_t row_pool_;    // Rows per namespace.
  // By namespace. Refilled every five minutes, which is the span of one stored summary.
  std::map<std::string, LabelPool> pools_;
  MonoTime pools_filled_at_;
  std::vector<CutPod> long_labelled_;  // The pods whose labels pass their own allowance.
  KeyedRateLimit<PodName> event_limits_;
  std::map<std::pair<PodName, Loss>, MonoTime> last_losses_;
  std::vector<Event> announcements_;
};

}  // namespace cristat::history
