#include "agent/cluster/store/tenancies.h"

#include <array>
#include <map>

#include "agent/cluster/store/span_limits.h"

namespace cristat::cluster::store {
namespace {

// For the spans of an entry that say what is known. An older range then counts as unknown.
constexpr size_t kMaxKnownRanges = 256;

// A tenancy keeps this many ranges until all workloads have given way to namespaces.
constexpr size_t kMinRangesOfWorkload = 8;

constexpr std::array kBackupSpans = {&NodeEntry::event_spans, &NodeEntry::profile_spans,
                                     &NodeEntry::oom_kill_spans};

size_t WeightOf(const Spans& spans) { return spans.ranges().size() * sizeof(TimeRange); }

// Sorts the tenancies, joins those of one tenant, and takes out the seconds that a wider one has.
// So a coarse entry stays as it is when a replica puts the details again.
void Normalize(std::vector<Tenancy>& tenancies) {
  std::map<std::array<std::string, 4>, Spans> by_tenant;
  for (const Tenancy& one : tenancies) {
    by_tenant[{one.namespace_name, one.namespace_uid, one.workload.kind, one.workload.name}].Add(
        one.spans);
  }
  std::vector<Tenancy> normalized;
  for (auto& [tenant, spans] : by_tenant) {
    for (const std::array<std::string, 4>& wider :
         {std::array<std::string, 4>{}, {tenant[0], tenant[1]}}) {
      const auto found = by_tenant.find(wider);
      if (wider != tenant && found != by_tenant.end()) spans.Remove(found->second);
    }
    if (!spans.empty()) normalized.push_back({tenant[0], tenant[1], {tenant[2], tenant[3]}, spans});
  }
  normalized.shrink_to_fit();
  tenancies = std::move(normalized);
}

void LimitWorkloadsPerNamespace(NodeEntry& entry, size_t max_workloads) {
  std::map<std::string, size_t> counts;
  for (const Tenancy& tenancy : entry.tenancies) ++counts[tenancy.namespace_name];
  for (Tenancy& tenancy : entry.tenancies) {
    if (counts[tenancy.namespace_name] > max_workloads) tenancy.workload = {};
  }
  Normalize(entry.tenancies);
}

void LimitRanges(NodeEntry& entry, size_t max_ranges) {
  for (Tenancy& tenancy : entry.tenancies) Widen(tenancy.spans, max_ranges);
}

// Gives the oldest tenancies to anyone. On a cluster that makes a namespace for each CI job, those
// are of the namespaces that are gone.
void LimitTenancies(NodeEntry& entry, size_t max_tenancies) {
  std::ranges::sort(entry.tenancies, std::greater(),
                    [](const Tenancy& tenancy) { return tenancy.spans.Hull().until; });
  Spans anyone;
  while (entry.tenancies.size() > max_tenancies) {
    anyone.Add(entry.tenancies.back().spans);
    entry.tenancies.pop_back();
  }
  Widen(anyone, kMinRangesOfWorkload);
  entry.tenancies.push_back({.spans = anyone});
  Normalize(entry.tenancies);
}

// Bit N says that kBackupSpans[N] has the second, and the next that no agent could run.
using Knowledge = unsigned;
constexpr Knowledge kNoAgent = 1 << kBackupSpans.size();

Knowledge KnowledgeOf(const NodeEntry& nameless) {
  Knowledge knowledge = nameless.can_run_agent ? 0 : kNoAgent;
  for (size_t bit = 0; bit < kBackupSpans.size(); ++bit) {
    if (!(nameless.*kBackupSpans[bit]).empty()) knowledge |= 1 << bit;
  }
  return knowledge;
}

Spans SecondsWith(Knowledge knowledge, const NodeEntry& entry) {
  Spans seconds(entry.life);
  for (size_t bit = 0; bit < kBackupSpans.size(); ++bit) {
    Spans known = entry.*kBackupSpans[bit];
    if (kBackupSpans[bit] == &NodeEntry::oom_kill_spans) known.Add(entry.no_kill_spans);
    Spans unknown(entry.life);
    unknown.Remove(known);
    seconds.Remove((knowledge & (1 << bit)) != 0 ? unknown : known);
  }
  return seconds;
}

void SetLife(NodeEntry& nameless, TimeRange life, Knowledge knowledge) {
  nameless.life = life;
  nameless.tenancy_spans = Spans(life);
  nameless.can_run_agent = (knowledge & kNoAgent) == 0;
  for (size_t bit = 0; bit < kBackupSpans.size(); ++bit) {
    if ((knowledge & (1 << bit)) != 0) nameless.*kBackupSpans[bit] = Spans(life);
  }
}

}  // namespace

size_t WeightOf(const NodeEntry& entry) {
  constexpr size_t kIndexBytes = 128;  // For its place in the maps and lists that have it.
  size_t weight = sizeof entry + kIndexBytes + entry.name.size() + entry.uid.size() +
                  WeightOf(entry.tenancy_spans) + WeightOf(entry.no_kill_spans);
  for (const auto spans : kBackupSpans) weight += WeightOf(entry.*spans);
  for (const Tenancy& tenancy : entry.tenancies) {
    weight += sizeof tenancy + tenancy.namespace_name.size() + tenancy.namespace_uid.size() +
              tenancy.workload.kind.size() + tenancy.workload.name.size() + WeightOf(tenancy.spans);
  }
  return weight;
}

void MergeEntry(const NodeEntry& other, NodeEntry& entry) {
  entry.life = {std::min(entry.life.since, other.life.since),
                std::min(entry.life.until, other.life.until)};
  entry.can_run_agent |= other.can_run_agent;
  entry.tenancies.insert(entry.tenancies.end(), other.tenancies.begin(), other.tenancies.end());
  Normalize(entry.tenancies);
  for (const auto spans : {&NodeEntry::tenancy_spans, &NodeEntry::no_kill_spans}) {
    (entry.*spans).Add(other.*spans);
    KeepLatest(entry.*spans, kMaxKnownRanges);
  }
  for (const auto spans : kBackupSpans) KeepLatest(entry.*spans, kMaxKnownRanges);
}

std::shared_ptr<NodeEntry> WithoutBackup(const NodeEntry& entry) {
  auto copy = std::make_shared<NodeEntry>(entry);
  for (const auto spans : kBackupSpans) (*copy).*spans = Spans();
  return copy;
}

void Coarsen(const std::vector<NodeEntry*>& entries, size_t max_weight) {
  const auto fits = [&] {
    size_t weight = 0;
    for (const NodeEntry* entry : entries) weight += WeightOf(*entry);
    return weight <= max_weight;
  };
  const auto tighten = [&](void (*apply)(NodeEntry&, size_t), size_t loosest, size_t tightest) {
    for (size_t limit = loosest; !fits(); limit = std::max(limit * 2 / 3, tightest)) {
      for (NodeEntry* entry : entries) apply(*entry, limit);
      if (limit == tightest) break;
    }
  };
  tighten(LimitRanges, 1024, kMinRangesOfWorkload);
  tighten(LimitWorkloadsPerNamespace, 512, 1);
  tighten(LimitRanges, kMinRangesOfWorkload, 1);
  tighten(LimitTenancies, 2048, 0);
}

void MoveTenancies(const std::vector<NodeEntry*>& departed, std::vector<NodeEntry>& nameless) {
  std::map<Knowledge, NodeEntry> by_knowledge;
  for (NodeEntry& entry : nameless) by_knowledge[KnowledgeOf(entry)] = std::move(entry);
  for (NodeEntry* entry : departed) {
    Spans unknown(entry->life);
    unknown.Remove(entry->tenancy_spans);
    entry->tenancies.push_back({.spans = unknown});
    for (Knowledge known = 0; known < kNoAgent; ++known) {
      const Spans seconds = SecondsWith(known, *entry);
      if (seconds.empty()) continue;
      const Knowledge knowledge = known | (entry->can_run_agent ? 0 : kNoAgent);
      const TimeRange hull = seconds.Hull();
      NodeEntry& all = by_knowledge.try_emplace(knowledge, NodeEntry{.life = hull}).first->second;
      SetLife(all, all.life.Hull(hull), knowledge);
      for (const Tenancy& tenancy : entry->tenancies) {
        Spans within;
        for (const TimeRange range : seconds.ranges()) within.Add(tenancy.spans.Within(range));
        if (within.empty()) continue;
        all.tenancies.push_back(
            {tenancy.namespace_name, tenancy.namespace_uid, tenancy.workload, std::move(within)});
      }
    }
    entry->tenancies = std::vector<Tenancy>();
    entry->tenancy_spans = Spans(entry->life);
    entry->has_merged_tenancies = true;
  }
  nameless.clear();
  for (auto& [knowledge, entry] : by_knowledge) {
    Normalize(entry.tenancies);
    nameless.push_back(std::move(entry));
  }
}

void DropExpired(NodeEntry& entry, WallTime oldest) {
  for (Tenancy& tenancy : entry.tenancies) DropExpired(tenancy.spans, oldest);
  std::erase_if(entry.tenancies, [](const Tenancy& tenancy) { return tenancy.spans.empty(); });
}

}  // namespace cristat::cluster::store
