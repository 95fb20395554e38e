#include "agent/history/profiles/profiler.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace cristat::history {
namespace {

// Up to this range the seconds are read, which tell start-up from steady use exactly.
constexpr Duration kMaxRangeBySeconds = 1h;

// Above this many profiles, those of finished pods and Jobs are dropped.
constexpr size_t kCleanupThreshold = 5000;

bool PrefersSummaries(TimeRange range) { return range.until - range.since > kMaxRangeBySeconds; }

}  // namespace

bool ProfileQuery::CanUseRollups() const {
  return PrefersSummaries(range) && start_up == kDefaultStartUp && pods.selector.empty() &&
         pods.pod.empty() && pods.any_of.empty() && !RunsOnce({.kind = pods.workload.kind}) &&
         pods.workload.kind != "ReplicaSet";
}

Profiler::Profiler(ProfileQuery query, bool starts_with_recording)
    : query_(std::move(query)),
      usage_(query_.pods, query_.start_up),
      gaps_(query_.range.since, starts_with_recording),
      next_cleanup_(std::min(query_.max_profiles, kCleanupThreshold)) {}

absl::Status Profiler::Read(Recording& recording, TimeRange piece) {
  absl::Status status =
      recording.ReadMoments(piece, PrefersSummaries(query_.range), [&](const Moment& moment) {
        Add(moment);
        return usage_.size() <= query_.max_profiles;
      });
  status.Update(CheckLimit(usage_.size()));
  if (!status.ok()) return status;
  const auto add = [&](const Event& event) {
    const std::optional<ProfileKey> key = KeyOfKill(event);
    if (!key || !query_.pods.Selects(event)) return;
    if (Profile* kills = FindKills(*key)) AddKill(event, *kills);
  };
  return recording.ReadEvents(piece, 0, add).status();
}

void Profiler::Add(const Moment& moment) {
  gaps_.BeginMoment(moment);
  usage_.Add(moment, [&](const Sighting& sighting) { gaps_.Add(sighting); });
  last_time_ = moment.time;
  is_after_summary_ = moment.is_summary;
  LimitProfiles();
}

bool Profiler::Selects(const ProfileKey& key) const {
  const auto allows = [](const std::string& wanted, const std::string& name) {
    return wanted.empty() || wanted == name;
  };
  const Workload& workload = query_.pods.workload;
  // The node guesses a workload's name from the start of its pod's.
  const std::string prefix(PodNamePrefix(workload.name));
  const bool may_be_of = query_.pods.keeps_guesses && key.namespace_uid.empty() &&
                         (key.workload.starts_with(prefix) || prefix.starts_with(key.workload));
  return allows(query_.pods.namespace_name, key.namespace_name) &&
         (workload.kind.empty() || may_be_of ||
          (NamesKind(workload.kind, key.kind) && allows(workload.name, key.workload)));
}

// A rollup cannot be taken apart, so it must have nothing of an earlier namespace.
bool Profiler::IsOwned(const Rollup& rollup) const {
  const NamespaceIdentity& tenant = query_.tenant;
  const auto is_foreign = [&](const ProfileKey& key, WallTime began_at) {
    return Selects(key) && !tenant.Owns(key.namespace_uid, began_at);
  };
  for (const Rollup::Stay& stay : rollup.stays) {
    if (is_foreign(stay.last.key, stay.last.pod_created_at)) return false;
  }
  for (const auto& [key, kills] : rollup.kills) {
    if (is_foreign(key, kills.Range().since)) return false;
  }
  // A summary around the namespace's creation may mix two pods of the same name.
  return tenant.created_at == kEpoch ||
         rollup.summaries.front().time >= tenant.created_at + kSummaryStep;
}

bool Profiler::Add(Rollup& rollup) {
  if (rollup.summaries.back().end < query_.tenant.created_at) {
    rollup.kills.clear();
    return true;
  }
  if (rollup.previous != last_time_ || (last_time_ && !is_after_summary_) || !IsOwned(rollup)) {
    return false;
  }
  std::erase_if(rollup.stays, [&](const Rollup::Stay& stay) { return !Selects(stay.last.key); });
  for (Profiles* profiles : {&rollup.usage, &rollup.kills}) {
    std::erase_if(*profiles, [&](const auto& entry) { return !Selects(entry.first); });
  }
  gaps_.Add(rollup);
  std::vector<const Sighting*> last;
  for (const Rollup::Stay& stay : rollup.stays) {
    if (stay.end == rollup.summaries.size()) last.push_back(&stay.last);
  }
  usage_.Add(rollup.usage, last, rollup.summaries.back().end);
  last_time_ = rollup.summaries.back().time;
  is_after_summary_ = true;
  LimitProfiles();
  return true;
}

void Profiler::AddKills(const Profiles& kills) {
  for (const auto& [key, profile] : kills) {
    if (Profile* sum = FindKills(key)) sum->Add(profile);
  }
}

// Returns null if there is no room for the key.
Profile* Profiler::FindKills(const ProfileKey& key) {
  const bool is_full = RunsOnce(key) ? kills_.size() >= query_.max_profiles
                                     : kills_.size() / 2 > query_.max_profiles;
  return is_full && !kills_.contains(key) ? nullptr : &kills_[key];
}

// A node that runs builds has had thousands of pods that will never get advice.
void Profiler::LimitProfiles() {
  if (usage_.size() <= next_cleanup_) return;
  usage_.ForgetFinished();
  next_cleanup_ = std::min(query_.max_profiles, usage_.size() + kCleanupThreshold);
}

absl::Status Profiler::CheckLimit(size_t profiles) const {
  if (profiles <= query_.max_profiles) return absl::OkStatus();
  return absl::OutOfRangeError(
      absl::StrCat("a node has had over ", query_.max_profiles, " different containers"));
}

absl::StatusOr<Profiles> Profiler::Finish(Recording& recording) {
  Profiles profiles = usage_.Take();
  if (query_.range.until - usage_.end() <= UsageProfiler::kMaxUnseen) usage_.CountPods(profiles);
  // Finished pods get what room is left.
  for (const bool runs_once : {false, true}) {
    for (const auto& [key, kills] : kills_) {
      const bool has_room = profiles.size() < query_.max_profiles || profiles.contains(key);
      if (RunsOnce(key) == runs_once && (has_room || !runs_once)) profiles[key].Add(kills);
    }
  }
  absl::Status status = CheckLimit(profiles.size());
  if (status.ok()) status = gaps_.FindExits(recording, query_.range);
  if (!status.ok()) return status;
  gaps_.AddCountedKills(profiles);
  for (const auto& [key, end] : gaps_.GapEnds()) {
    if (const auto profile = profiles.find(key); profile != profiles.end()) {
      profile->second.gap_end = end;
    }
  }
  return profiles;
}

absl::StatusOr<Profiles> ReadProfiles(Recording& recording, const ProfileQuery& query) {
  const absl::StatusOr<Extent> extent = recording.FindExtent();
  Profiler profiler(query, extent.ok() && extent->figures_since >= query.range.since);
  if (absl::Status status = profiler.Read(recording, query.range); !status.ok()) return status;
  const absl::StatusOr<Profiles> by_uid = profiler.Finish(recording);
  if (!by_uid.ok()) return by_uid.status();
  Profiles profiles;
  for (const auto& [key, profile] : *by_uid) {
    profiles[{key.namespace_name, key.kind, key.workload, key.container}].Add(profile);
  }
  return profiles;
}

}  // namespace cristat::history
