#include "agent/cluster/queries/json_reply.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "agent/base/text.h"
#include "agent/cluster/queries/query_limiter.h"
#include "agent/history/advice/observed.h"
#include "agent/history/json/members.h"
#include "agent/history/wire/query_limits.h"

namespace cristat::cluster {
namespace {

using history::WriteAmount;
using query::v1::Query;

// The join refuses a reply that is over its limit, but looks only between two steps. So one huge
// step is given up here. The margin is more than the room that JsonWriter reserves ahead.
constexpr size_t kMaxBodyBytes = QueryLimiter::kMaxBytesOfQuery + (1 << 20);

void WriteHead(const query::ReplyHead& head, JsonWriter& json) {
  json.Time("now", head.coverage.now);
  if (head.coverage.ledger_since) json.Time("ledgerSince", *head.coverage.ledger_since);
  if (head.extent) {
    json.Time("recordedSince", head.extent->all.since);
    json.Time("figuresSince", head.extent->figures_since);
    json.Time("recordedUntil", head.extent->all.until);
  }
  history::WriteGaps(head.coverage.gaps, json);
  if (head.missing_nodes.empty()) return;
  json.Array("missingNodes", [&] {
    for (const auto& node : head.missing_nodes) {
      json.Object("", [&] {
        json.Text("name", ValidUtf8(node.first));
        json.Text("message", ValidUtf8(node.second.message));
        json.Boolean("temporary", node.second.is_temporary);
        if (node.second.is_unsupported) json.Boolean("unsupported", true);
      });
    }
  });
}

void WriteRowWithStats(const Row& row, JsonWriter& json) {
  history::WriteRow(row, json);
  if (!row.stats) return;
  json.Integer("seconds", row.stats->seconds);
  const auto write = [&](const char* key, const Figures& figures) {
    const auto is_known = [&](const FigureInfo& info) { return figures[info.figure].has_value(); };
    if (std::ranges::none_of(kFigures, is_known)) return;
    json.Object(key, [&] { history::WriteFigures(figures, json); });
  };
  write("peaks", row.stats->peaks);
  write("increases", row.stats->increases);
}

// Writes those of the rows that are of `kind`. They must be sorted by key, which puts a pod's
// containers and volumes right after it. `body` is what `json` writes to.
void WriteList(const char* key, Entity::Kind kind, std::span<const Row* const> rows,
               const std::string& body, JsonWriter& json) {
  const auto is_listed = [kind](const Row* row) { return row->entity->kind == kind; };
  if (kind > Entity::Kind::kPod && std::ranges::none_of(rows, is_listed)) return;
  json.Array(key, [&] {
    for (auto row = rows.begin(); row != rows.end() && body.size() <= kMaxBodyBytes; ++row) {
      if (!is_listed(*row)) continue;
      json.Object("", [&] {
        WriteRowWithStats(**row, json);
        if (kind != Entity::Kind::kPod) return;
        const std::span parts(row + 1, std::find_if(row + 1, rows.end(), [&](const Row* other) {
                                return other->entity->ParentKey() != (*row)->entity->key;
                              }));
        WriteList("containers", Entity::Kind::kContainer, parts, body, json);
        WriteList("volumes", Entity::Kind::kVolume, parts, body, json);
      });
    }
  });
}

void WriteStep(const Query& query, const Moment& step, const std::string& body, JsonWriter& json) {
  using enum Entity::Kind;
  json.Time("time", step.time);
  json.Time("until", step.end);
  json.Integer("seconds", step.seconds);
  if (!step.gaps.empty()) json.Boolean("partial", true);
  std::vector<const Row*> rows;
  rows.reserve(step.rows.size());
  for (const Row& row : step.rows) rows.push_back(&row);
  std::ranges::sort(
      rows, {}, [](const Row* row) -> auto& { return row->entity->key; });
  const auto total =
      std::ranges::find(rows, kTotal, [](const Row* row) { return row->entity->kind; });
  if (total != rows.end()) json.Object("total", [&] { WriteRowWithStats(**total, json); });
  if (query.is_about_node()) return WriteList("nodes", kNode, rows, body, json);
  if (query.fold() == Query::NAMESPACE)
    return WriteList("namespaces", kNamespace, rows, body, json);
  if (query.fold() == Query::WORKLOAD) return WriteList("workloads", kWorkload, rows, body, json);
  WriteList("pods", kPod, rows, body, json);
}

void WriteUse(const Histogram& seconds, Figure figure, Value peak, JsonWriter& json) {
  const char* unit = figure == Figure::kCpu ? "Cores" : "Bytes";
  for (const auto& [name, share] : {std::pair("p50", 0.5), {"p95", 0.95}, {"p99", 0.99}}) {
    WriteAmount(name, unit, advice::PercentileOfSeconds(seconds, figure, peak, share), json);
  }
  WriteAmount("peak", unit, peak, json);
  json.Array("histogram", [&] {
    for (const auto& bucket : seconds.counts) {
      json.Object("", [&] {
        // A node can send any bucket, and the cap keeps its bound a finite number.
        const double bound = std::pow(seconds.growth, bucket.first) * InfoOf(figure).unit;
        WriteAmount("below", unit, std::min(bound, 0x1p62), json);
        json.Integer("seconds", bucket.second);
      });
    }
  });
}

void WritePhase(const char* key, const Phase& phase, JsonWriter& json) {
  if (phase.seconds == 0) return;
  json.Object(key, [&] {
    json.Integer("seconds", phase.seconds);
    json.Object("cpu", [&] {
      WriteAmount("throttled", "Ratio", advice::ThrottledRatio(phase), json);
      WriteUse(phase.cpu_seconds, Figure::kCpu, phase.cpu_peak, json);
    });
    json.Object("memory", [&] {
      WriteUse(phase.memory_seconds, Figure::kWorkingSet, phase.memory_peak, json);
    });
  });
}

void WriteProfile(const ProfileKey& key, const Profile& profile, const Coverage& coverage,
                  JsonWriter& json) {
  history::WriteProfileKey(key, json);
  const auto touches = [&](const Gap& gap) { return advice::TouchesWorkload(gap, key); };
  if (std::ranges::any_of(coverage.gaps, touches)) json.Boolean("partial", true);
  json.Integer("pods", profile.pods);
  json.Integer("oomKills", profile.oom_kills);
  WriteAmount("oomKillLimit", "Bytes", profile.killing_limit, json);
  if (profile.gap_end) json.Time("mayHideOomKillUntil", *profile.gap_end);
  const ResourceSettings& settings = profile.settings;
  WriteAmount("cpuRequest", "Cores", settings.cpu_request, json);
  WriteAmount("cpuLimit", "Cores", settings.cpu_limit, json);
  WriteAmount("memoryRequest", "Bytes", settings.memory_request, json);
  WriteAmount("memoryLimit", "Bytes", settings.memory_limit, json);
  WriteAmount("memoryHighWater", "Bytes", profile.high_water, json);
  json.Array("spans", [&] {
    for (const TimeRange span : profile.spans) {
      json.Object("", [&] {
        json.Time("since", span.since);
        json.Time("until", span.until);
      });
    }
  });
  WritePhase("startUp", profile.start_up, json);
  WritePhase("steady", profile.steady, json);
}

void WriteItems(const Query& query, Joined& joined, const std::string& body, JsonWriter& json) {
  if (query.topic() == Query::EVENTS) {
    json.Array("events", [&] {
      joined.ForEachEvent(
          [&](const Event& event) { json.Object("", [&] { history::WriteEvent(event, json); }); });
    });
  } else if (query.topic() == Query::PROFILES) {
    json.Array("containers", [&] {
      joined.ForEachProfile([&](const ProfileKey& key, const Profile& profile) {
        json.Object("", [&] { WriteProfile(key, profile, joined.head().coverage, json); });
      });
    });
  } else {
    json.Array("steps", [&] {
      joined.ForEachMoment([&](const Moment& step) {
        json.Object("", [&] { WriteStep(query, step, body, json); });
      });
    });
  }
}

}  // namespace

void WriteJsonReply(const QueryRequest& request, Joined& joined, std::string& body) {
  JsonWriter json(body);
  json.Object("", [&] {
    json.Text("kind", request.Kind());
    json.Text("apiVersion", query::kApiVersion);
    WriteHead(joined.head(), json);
    WriteItems(request.query, joined, body, json);
  });
}

}  // namespace cristat::cluster
