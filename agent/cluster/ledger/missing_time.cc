#include "agent/cluster/ledger/missing_time.h"

namespace cristat::cluster {
namespace {

using query::v1::Query;

// A gap that ends so soon after a node's creation is put down to its start.
constexpr Duration kMaxNodeStart = 10min;

// No query takes longer, so a range that ends within this time was meant to end at the present.
constexpr Duration kMaxQueryTime = 1min;

constexpr const char* kHasLeft = "it has left the cluster";

class MissingTimeFinder {
 public:
  MissingTimeFinder(Query::Topic topic, TimeRange range, WallTime now, const NodeSources& sources)
      : sources_(sources),
        range_(range),
        uses_backups_(topic == Query::EVENTS || topic == Query::PROFILES),
        has_answered_(sources.outcome != nullptr && sources.outcome->has_answered) {
    if (sources.outcome != nullptr) known_ = sources.outcome->known;
    if (!uses_backups_) return;
    // An agent has yet to write its last seconds, which a list of events does not claim to have.
    if (has_answered_ && range.until >= now - kMaxQueryTime &&
        LastSecond(known_) >= range.until - 2 * kMaxWriteDelay) {
      known_.Add({LastSecond(known_), range.until});
    }
    if (!has_answered_) saved_ = sources.held.Covered();
    const bool uses_open_entry = !has_answered_ && sources.held.empty();
    for (const NodeEntry* entry : sources.entries) {
      if (entry->is_open() && !uses_open_entry) continue;
      saved_.Add(sources.uses_store ? SavedSpans::Of(*entry)
                                    : SavedSpans{.no_kills = entry->no_kill_spans});
    }
    known_.Add(topic == Query::EVENTS ? saved_.events : saved_.profiles);
  }

  std::vector<MissingOfNode> Find() const {
    std::vector<MissingOfNode> found;
    const LiveNode* live = sources_.live;
    Spans live_time = live != nullptr ? Spans(live->life.Within(range_)) : Spans();
    const NodeEntry* live_entry = nullptr;
    for (const NodeEntry* entry : sources_.entries) {
      TimeRange life = entry->life;
      if (live != nullptr && entry->is_open()) {
        if (entry->uid.starts_with(live->object->uid)) {
          live_entry = entry;
          continue;
        }
        if (live->life.since > life.since) life.until = live->life.since - 1s;
      }
      live_time.Remove(life);
      const Spans missing = Without(Spans(life.Within(range_)), known_);
      if (!missing.empty()) found.push_back(OfDeparted(*entry, missing));
    }
    live_time.Remove(known_);
    if (!live_time.empty()) found.push_back(OfLive(*live, live_entry, live_time));
    return found;
  }

 private:
  MissingOfNode OfDeparted(const NodeEntry& entry, const Spans& missing) const {
    MissingOfNode node{&entry, entry.can_run_agent};
    Spans harmless = saved_.oom_kills;
    harmless.Add(saved_.no_kills);
    if (entry.name.empty()) {
      // Its life is only the hull of many.
      Spans occupied;
      for (const Tenancy& tenant : entry.tenancies) occupied.Add(tenant.spans);
      const char* cause = uses_backups_ ? "that part of its past was not kept" : kHasLeft;
      Add({Intersection(missing, occupied), cause}, harmless, node);
      return node;
    }
    for (const TimeRange span : missing.ranges()) {
      Add({Spans(span), CauseOfDeparted(entry, span)}, harmless, node);
    }
    return node;
  }

  const char* CauseOfDeparted(const NodeEntry& entry, TimeRange span) const {
    if (!entry.can_run_agent) return "it could not run an agent";
    if (!uses_backups_) return kHasLeft;
    if (BackupEnd(entry) == kEpoch) return "it left before its past was saved";
    if (!sources_.uses_store) return "it has left, and its profiles are kept only by workload";
    if (span.until >= BackupEnd(entry)) return "it left before that time was saved";
    return IsStart(span, entry.life) ? "its agent had not started"
                                     : "that part of its past was not kept";
  }

  MissingOfNode OfLive(const LiveNode& live, const NodeEntry* entry, const Spans& missing) const {
    MissingOfNode node{entry, live.can_run_agent};
    const NodeOutcome outcome = sources_.outcome != nullptr ? *sources_.outcome : NodeOutcome();
    Spans harmless = saved_.no_kills;
    // The entry allows for a death that has yet to be noticed, but this node still counts as up.
    if (entry != nullptr && BackupEnd(*entry) != kEpoch && live.down_spans.empty()) {
      harmless.Remove(Without(entry->no_kill_spans, Spans({kEpoch, BackupEnd(*entry)})));
    }
    harmless.Add(live.down_spans);
    harmless.Add(saved_.oom_kills);
    if (!has_answered_) {
      const std::string cause = !live.can_run_agent               ? "it cannot run an agent"
                                : !outcome.failure.empty()        ? outcome.failure
                                : live.life.until <= range_.until ? kHasLeft
                                                                  : "its agent was not asked";
      Add({missing, cause, cause == outcome.failure, outcome.is_temporary}, harmless, node);
      return node;
    }
    // Profile::gap_end tells of the holes within a recording that may hide a kill.
    const WallTime answered_until = LastSecond(outcome.known);
    harmless.Add({kEpoch, std::max(answered_until, live.held.PulledUntil())});
    for (const TimeRange span : missing.ranges()) {
      const bool is_last = span.since > answered_until;
      MissingTime time{Spans(span), "its recording lacks that time"};
      if (is_last && !outcome.failure.empty()) {
        time = {Spans(span), outcome.failure, true, outcome.is_temporary};
      } else if (!is_last && span.since > outcome.known.ranges().front().since) {
        time.cause = "its agent was down";
      } else if (!is_last && IsStart(span, live.life)) {
        time.cause = "its agent had not started";
      }
      Add(std::move(time), harmless, node);
    }
    return node;
  }

  static bool IsStart(TimeRange span, TimeRange life) {
    return span.since == life.since && span.until <= life.since + kMaxNodeStart;
  }

  void Add(MissingTime time, const Spans& harmless, MissingOfNode& node) const {
    MissingTime hiding = time;
    hiding.spans = uses_backups_ ? Without(time.spans, harmless) : Spans();
    hiding.may_hide_oom_kill = true;
    time.spans.Remove(hiding.spans);
    if (!time.spans.empty()) node.times.push_back(std::move(time));
    if (!hiding.spans.empty()) node.times.push_back(std::move(hiding));
  }

  const NodeSources& sources_;
  const TimeRange range_;
  const bool uses_backups_;
  const bool has_answered_;
  SavedSpans saved_;
  Spans known_;
};

}  // namespace

std::vector<MissingOfNode> FindMissingTime(Query::Topic topic, TimeRange range, WallTime now,
                                           const NodeSources& sources) {
  return MissingTimeFinder(topic, range, now, sources).Find();
}

}  // namespace cristat::cluster
