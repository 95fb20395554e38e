#pragma once

#include <boost/asio/post.hpp>
#include <boost/asio/thread_pool.hpp>

#include "agent/history/backup_fitting.h"
#include "agent/history/wire/packing.h"
#include "agent/history/wire/profile_messages.h"
#include "agent/history/wire/span_messages.h"
#include "agent/model/usage.h"
#include "agent/node/query/responder.h"
#include "bench/made_up_backup.h"

namespace cristat::bench {

// Answers a simulated agent's queries for backups and profiles, as if its containers had all run
// since `began_at`. The event loop calls it, and the work is done on `worker`, which has one
// thread.
class SimulatedPast final : public query::Answerer,
                            public std::enable_shared_from_this<SimulatedPast> {
 public:
  SimulatedPast(boost::asio::thread_pool& worker, std::vector<ProfileKey> keys,
                std::shared_ptr<const UsageLayout> layout, WallTime began_at, uint32_t seed)
      : worker_(worker),
        keys_(std::move(keys)),
        layout_(std::move(layout)),
        began_at_(began_at),
        seed_(seed) {}

  void Ask(const std::string& query, std::string /*user*/, std::weak_ptr<void> cancel_token,
           Callback done) override {
    boost::asio::post(worker_, [self = shared_from_this(), query,
                                cancel_token = std::move(cancel_token), done = std::move(done)] {
      query::v1::Query parsed;
      if (cancel_token.expired() || !parsed.ParseFromString(query))
        return done(absl::CancelledError("cancelled"));
      done(self->Answer(parsed));
    });
  }

  // A real backup has new profiles with each summary.
  RecordingNews news() const override {
    return {.backup_version =
                static_cast<uint64_t>((WallNow() - began_at_ + seed_ * 1s) / 5min + 1)};
  }

 private:
  absl::StatusOr<query::PackedAnswer> Answer(const query::v1::Query& query) {
    const WallTime now = Floor(WallNow(), 1s);
    const Extent extent{.all = {began_at_, now}, .newest = now};
    const TimeRange range =
        extent.all.Within({FromUnixSeconds(query.since()), FromUnixSeconds(query.until())});
    if (range.empty()) return query::PackedAnswer{"", extent};
    if (query.topic() == query::v1::Query::BACKUP) {
      Backup backup = MadeUpBackup(keys_, range, seed_);
      for (Event& event : backup.events) GiveToPod(event);
      return query::PackedAnswer{FitBackup(backup, query.max_bytes()), extent};
    }
    if (query.topic() != query::v1::Query::PROFILES)
      return absl::UnimplementedError("its agent is simulated");
    absl::StatusOr<std::string> packed = PackProfiles(range);
    if (!packed.ok()) return packed.status();
    return query::PackedAnswer{*std::move(packed), extent};
  }

  // The server refuses the event of a pod that the node does not have.
  void GiveToPod(Event& event) const {
    for (const UsageLayout::Pod& pod : layout_->pods) {
      if (pod.namespace_name != event.namespace_name ||
          !pod.name.starts_with(event.workload.name + "-"))
        continue;
      event.pod = pod.name;
      event.pod_uid = pod.uid;
    }
  }

  // They are made up only once, since one core does the work of all nodes here.
  absl::StatusOr<std::string> PackProfiles(TimeRange range) {
    std::mt19937 random(seed_);
    query::v1::Answer answer;
    for (size_t i = 0; i < keys_.size(); ++i) {
      if (i == profiles_.size()) profiles_.push_back(MadeUpProfile(keys_[i], range, random));
      profiles_[i].spans = {range};
      profiles_[i].pods = 1;
      query::Encode(keys_[i], profiles_[i], *answer.add_profiles());
    }
    query::EncodeSpans(Spans(range), *answer.mutable_recorded_spans());
    query::Packer packer;
    if (absl::Status status = packer.Add(answer); !status.ok()) return status;
    return packer.Finish();
  }

  boost::asio::thread_pool& worker_;
  const std::vector<ProfileKey> keys_;
  const std::shared_ptr<const UsageLayout> layout_;
  const WallTime began_at_;
  const uint32_t seed_;
  std::vector<Profile> profiles_;  // Only the worker touches these.
};

}  // namespace cristat::bench
