#pragma once

#include <gtest/gtest.h>

#include "absl/strings/str_cat.h"
#include "agent/cluster/store/replica.h"
#include "agent/cluster/store/stored_backups.h"

// Made-up nodes for the store's tests, and an API server in memory.
namespace cristat::cluster::store {

inline constexpr WallTime kStoreStart = FromUnixSeconds(1'800'057'600);  // A midnight.

// Keeps objects as kube-apiserver does, and every earlier state for watches that lag.
class FakeObjectApi {
 public:
  // Returns false for a conflict.
  bool Commit(const Write& write) {
    const auto found = objects().find(write.name);
    if (write.resource_version != (found == objects().end() ? "" : found->second->resource_version))
      return false;
    Overwrite(write.name, write.json);
    written_bytes += write.bytes;
    return true;
  }

  void Overwrite(const std::string& name, const std::string& json) {
    rapidjson::Document document;
    kube::Parse(json, document);
    auto stored = std::make_shared<StoredObject>(DecodeObject(document));
    stored->resource_version = absl::StrCat(states.size());
    states.push_back(objects());
    states.back()[name] = stored;
    texts[name] = json;
    if (!keeps_states) states[states.size() - 2].clear();
  }

  void Delete(const std::string& name) {
    states.push_back(objects());
    states.back().erase(name);
  }

  // Lets the replica write until it has nothing to write. Returns the number of writes.
  int Settle(Replica& replica, WallTime now) {
    for (int writes = 0; writes < 1000; ++writes) {
      replica.Load(objects(), now);
      const auto write = replica.Plan(/*takes_news=*/true, /*turn=*/0, now);
      EXPECT_TRUE(write.ok()) << write.status();
      if (!write.ok() || !*write) return writes;
      EXPECT_TRUE(Commit(**write));
      max_bytes = std::max(max_bytes, bytes());
    }
    ADD_FAILURE() << "the writes do not end";
    return -1;
  }

  const StoredObjects& objects() const { return states.back(); }

  size_t bytes() const {
    size_t sum = 0;
    for (const auto& [name, stored] : objects()) sum += stored->bytes;
    return sum;
  }

  bool keeps_states = false;
  std::vector<StoredObjects> states{1};
  std::map<std::string, std::string> texts;
  size_t written_bytes = 0;
  size_t max_bytes = 0;
};

// All that a replica shows.
struct StoreView {
  StoreView(const Replica& replica, WallTime now, const std::set<std::string>& answered = {})
      : ledger(**replica.Ledger(now)) {
    ledger.backups->ReadEvents("", {}, answered,
                               [&](const Event& event) { events.push_back(event); });
    ledger.backups->ReadProfiles("", {}, answered,
                                 [&](const ProfileKey& key, const Profile& profile) {
                                   profiles[key.namespace_name + "/" + key.workload].Add(profile);
                                   ++profile_count;
                                 });
  }

  // As a replica that has just started.
  static StoreView Of(const FakeObjectApi& api, WallTime now) {
    Replica replica;
    replica.Load(api.objects(), now);
    return {replica, now};
  }

  const NodeEntry& Entry(const std::string& name) const {
    for (const auto& entry : ledger.nodes) {
      if (entry->name == name) return *entry;
    }
    throw std::out_of_range(name);
  }

  StoredLedger ledger;
  std::vector<Event> events;
  std::map<std::string, Profile> profiles;
  int profile_count = 0;
};

inline NodeEntry MadeUpEntry(const std::string& name, TimeRange life) {
  return {.name = name, .uid = name + "-uid", .life = life};
}

inline Backup BackupOf(TimeRange range) {
  const Spans spans(range);
  return {.event_spans = spans, .profile_spans = spans, .oom_kill_spans = spans};
}

// Adds a container that ran in `range`, and was OOM-killed at its end.
inline void AddKilledContainer(const std::string& namespace_name, const std::string& workload,
                               TimeRange range, Backup& backup) {
  backup.events.push_back({.time = range.until,
                           .kind = EventKind::kOomKill,
                           .namespace_name = namespace_name,
                           .pod = workload + "-0",
                           .container = "app",
                           .message = "a process was killed",
                           .workload = {"Deployment", workload}});
  Profile profile{.spans = {range}, .oom_kills = 1, .killing_limit = 200 << 20};
  profile.steady.seconds = (range.until - range.since) / 1s + 1;
  profile.steady.memory_peak = 200 << 20;
  backup.profiles.emplace_back(ProfileKey{namespace_name, "Deployment", workload, "app"}, profile);
}

}  // namespace cristat::cluster::store
