#include "agent/cluster/ledger/tenancies.h"

#include <map>
#include <tuple>

namespace cristat::cluster {
namespace {

// Adds to an entry's tenancies, one for each workload.
class TenancyWriter {
 public:
  TenancyWriter(const Spans& known, NodeEntry& entry) : known_(known), entry_(entry) {
    entry.tenancy_spans.Add(known);
    for (size_t i = 0; i < entry.tenancies.size(); ++i) places_[KeyOf(entry.tenancies[i])] = i;
  }

  void Add(Tenancy tenant, TimeRange span) {
    const Spans spans = known_.Within(span);
    if (spans.empty()) return;
    const auto [place, is_new] = places_.try_emplace(KeyOf(tenant), entry_.tenancies.size());
    if (is_new) entry_.tenancies.push_back(std::move(tenant));
    entry_.tenancies[place->second].spans.Add(spans);
  }

 private:
  using Key = std::tuple<std::string, std::string, std::string, std::string>;

  static Key KeyOf(const Tenancy& tenant) {
    return {tenant.namespace_name, tenant.namespace_uid, tenant.workload.kind,
            tenant.workload.name};
  }

  const Spans& known_;
  NodeEntry& entry_;
  std::map<Key, size_t> places_;
};

}  // namespace

void AddTenancies(const std::vector<Placement>& placements, const Spans& known, NodeEntry& entry) {
  TenancyWriter writer(known, entry);
  for (const Placement& pod : placements) {
    writer.Add({pod.namespace_name, pod.namespace_uid, pod.workload}, pod.span);
  }
}

void AddTenancies(const Backup& backup, const Spans& known, NodeEntry& entry) {
  TenancyWriter writer(known, entry);
  for (const auto& [key, profile] : backup.profiles) {
    for (const TimeRange span : profile.spans) {
      writer.Add({key.namespace_name, key.namespace_uid, {key.kind, key.workload}}, span);
    }
  }
  for (const auto& [name, span] : backup.finished_pods) writer.Add({name}, span);
}

}  // namespace cristat::cluster
