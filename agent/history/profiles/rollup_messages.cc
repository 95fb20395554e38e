#include "agent/history/profiles/rollup_messages.h"

#include "agent/history/wire/profile_messages.h"

namespace cristat::history {
namespace {

using RollupMessage = rollup::v1::Rollup;

void EncodeSighting(const Sighting& sighting, RollupMessage::Stay& message) {
  message.set_container(sighting.container);
  message.set_id(sighting.id);
  message.set_pod_created_at(ToUnixNanos(sighting.pod_created_at));
  message.set_created_at(ToUnixNanos(sighting.created_at));
  if (sighting.restarts) message.set_restarts(*sighting.restarts);
  if (sighting.oom_kills) message.set_oom_kills(*sighting.oom_kills);
  if (sighting.periods) message.set_periods(*sighting.periods);
  if (sighting.throttled_periods) message.set_throttled_periods(*sighting.throttled_periods);
  if (sighting.cpu_limit) message.set_cpu_limit(*sighting.cpu_limit);
  message.set_is_steady(sighting.is_steady);
}

Sighting DecodeSighting(const RollupMessage::Stay& message, const ProfileKey& key) {
  return {message.container(),
          message.id(),
          key,
          FromUnixNanos(message.pod_created_at()),
          FromUnixNanos(message.created_at()),
          message.has_restarts() ? message.restarts() : Value(),
          message.has_oom_kills() ? message.oom_kills() : Value(),
          message.has_periods() ? message.periods() : Value(),
          message.has_throttled_periods() ? message.throttled_periods() : Value(),
          message.has_cpu_limit() ? message.cpu_limit() : Value(),
          message.is_steady()};
}

}  // namespace

void Encode(const Rollup& rollup, RollupMessage& message) {
  message.set_revision(kRollupRevision);
  if (rollup.previous) message.set_previous(ToUnixSeconds(*rollup.previous));
  for (const Moment& summary : rollup.summaries) {
    RollupMessage::Summary& encoded = *message.add_summaries();
    encoded.set_time(ToUnixSeconds(summary.time));
    encoded.set_length((summary.end - summary.time) / 1s + 1);
    encoded.set_seconds(summary.seconds);
  }
  std::map<ProfileKey, uint32_t> indexes;
  for (const auto& [key, profile] : rollup.usage) {
    indexes[key] = message.usage_size();
    query::Encode(key, profile, *message.add_usage());
  }
  for (const auto& [key, profile] : rollup.kills) query::Encode(key, profile, *message.add_kills());
  for (const Rollup::Stay& stay : rollup.stays) {
    RollupMessage::Stay& encoded = *message.add_stays();
    encoded.set_profile(indexes[stay.last.key]);
    encoded.set_first(stay.first);
    encoded.set_end(stay.end);
    EncodeSighting(stay.last, encoded);
  }
  query::v1::Answer events;
  cristat::Encode(rollup.events, events);
  message.set_events(events.SerializeAsString());
}

std::optional<Rollup> Decode(const RollupMessage& message, bool wants_events) {
  if (message.summaries().empty() || message.revision() != kRollupRevision) return std::nullopt;
  Rollup rollup;
  if (message.has_previous()) rollup.previous = FromUnixSeconds(message.previous());
  for (const RollupMessage::Summary& summary : message.summaries()) {
    const WallTime time = FromUnixSeconds(summary.time());
    const Duration length = std::min<Duration>(summary.length() * 1s, 1h);
    rollup.summaries.push_back({time, time + length - 1s, summary.seconds(), /*is_summary=*/true});
  }
  std::vector<const ProfileKey*> keys;
  for (const query::v1::Profile& profile : message.usage()) {
    keys.push_back(&rollup.usage.insert(rollup.usage.end(), query::Decode(profile))->first);
  }
  for (const query::v1::Profile& kills : message.kills()) rollup.kills.insert(query::Decode(kills));
  for (const RollupMessage::Stay& stay : message.stays()) {
    if (stay.profile() >= keys.size() || stay.first() >= stay.end() ||
        stay.end() > rollup.summaries.size()) {
      return std::nullopt;
    }
    rollup.stays.push_back({DecodeSighting(stay, *keys[stay.profile()]), stay.first(), stay.end()});
  }
  if (wants_events) {
    query::v1::Answer events;
    if (!events.ParseFromString(message.events())) return std::nullopt;
    cristat::Decode(events, rollup.events);
  }
  return rollup;
}

}  // namespace cristat::history
