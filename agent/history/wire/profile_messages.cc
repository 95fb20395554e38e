#include "agent/history/wire/profile_messages.h"

#include "agent/base/text.h"
#include "agent/history/blocks/messages.h"
#include "agent/history/wire/span_messages.h"

namespace cristat::query {
namespace {

// The message comes from another machine, and no later sum or rounding may overflow.
Value Amount(bool is_present, double value) {
  return is_present && value >= 0 && value < 0x1p60 ? value : Value();
}

void EncodePhase(const Phase& phase, v1::Profile::Phase& message) {
  message.set_seconds(phase.seconds);
  history::Encode(phase.cpu_seconds, *message.mutable_cpu_seconds());
  history::Encode(phase.memory_seconds, *message.mutable_memory_seconds());
  history::Encode(phase.cpu_means, *message.mutable_cpu_means());
  history::Encode(phase.memory_peaks, *message.mutable_memory_peaks());
  if (phase.cpu_peak) message.set_cpu_peak(*phase.cpu_peak);
  if (phase.memory_peak) message.set_memory_peak(*phase.memory_peak);
  message.set_periods(phase.periods);
  message.set_throttled_periods(phase.throttled_periods);
  if (phase.throttling_limit) message.set_throttling_limit(*phase.throttling_limit);
  for (const auto& [limit, periods] : phase.periods_by_limit) {
    v1::Profile::Periods& encoded = *message.add_periods_by_limit();
    encoded.set_limit(limit);
    encoded.set_all(periods.all);
    encoded.set_throttled(periods.throttled);
  }
  history::Encode(phase.unreclaimable_peaks, *message.mutable_unreclaimable_peaks());
  if (phase.unreclaimable_peak) message.set_unreclaimable_peak(*phase.unreclaimable_peak);
}

Phase DecodePhase(const v1::Profile::Phase& message) {
  std::map<double, Periods> periods_by_limit;
  for (const v1::Profile::Periods& periods : message.periods_by_limit()) {
    periods_by_limit[Amount(true, periods.limit()).value_or(0)] = {
        Amount(true, periods.all()).value_or(0), Amount(true, periods.throttled()).value_or(0)};
  }
  return {message.seconds(),
          history::Decode(message.cpu_seconds()),
          history::Decode(message.memory_seconds()),
          history::Decode(message.cpu_means(), Phase::kFineGrowth),
          history::Decode(message.memory_peaks(), Phase::kFineGrowth),
          Amount(message.has_cpu_peak(), message.cpu_peak()),
          Amount(message.has_memory_peak(), message.memory_peak()),
          Amount(true, message.periods()).value_or(0),
          Amount(true, message.throttled_periods()).value_or(0),
          Amount(message.has_throttling_limit(), message.throttling_limit()),
          std::move(periods_by_limit),
          history::Decode(message.unreclaimable_peaks(), Phase::kFineGrowth),
          Amount(message.has_unreclaimable_peak(), message.unreclaimable_peak())};
}

}  // namespace

void Encode(const ProfileKey& key, const Profile& profile, v1::Profile& message) {
  message.set_namespace_name(key.namespace_name);
  message.set_namespace_uid(key.namespace_uid);
  message.mutable_workload()->set_kind(key.kind);
  message.mutable_workload()->set_name(key.workload);
  message.set_container(key.container);
  EncodePhase(profile.start_up, *message.mutable_start_up());
  EncodePhase(profile.steady, *message.mutable_steady());
  for (const TimeRange& span : profile.spans) {
    message.add_spans(ToUnixSeconds(span.since));
    message.add_spans(ToUnixSeconds(span.until));
  }
  message.set_oom_kills(profile.oom_kills);
  if (profile.killing_limit) message.set_killing_limit(*profile.killing_limit);
  const ResourceSettings& settings = profile.settings;
  v1::Profile::Settings& encoded = *message.mutable_settings();
  if (settings.cpu_request) encoded.set_cpu_request(*settings.cpu_request);
  if (settings.cpu_limit) encoded.set_cpu_limit(*settings.cpu_limit);
  if (settings.memory_request) encoded.set_memory_request(*settings.memory_request);
  if (settings.memory_limit) encoded.set_memory_limit(*settings.memory_limit);
  encoded.set_is_memory_request_known(settings.is_memory_request_known);
  message.set_newest_created_at(ToUnixNanos(profile.newest_created_at));
  message.set_pods(profile.pods);
  if (profile.high_water) message.set_high_water(*profile.high_water);
  message.set_high_water_seconds(profile.high_water_seconds);
  message.set_sizes_heap_by_limit(profile.sizes_heap_by_limit);
  if (profile.gap_end) message.set_gap_end(ToUnixSeconds(*profile.gap_end));
}

std::pair<ProfileKey, Profile> Decode(const v1::Profile& message) {
  const v1::Profile::Settings& settings = message.settings();
  Profile profile{.start_up = DecodePhase(message.start_up()),
                  .steady = DecodePhase(message.steady()),
                  .oom_kills = message.oom_kills(),
                  .killing_limit = Amount(message.has_killing_limit(), message.killing_limit()),
                  .settings = {Amount(settings.has_cpu_request(), settings.cpu_request()),
                               Amount(settings.has_cpu_limit(), settings.cpu_limit()),
                               Amount(settings.has_memory_request(), settings.memory_request()),
                               Amount(settings.has_memory_limit(), settings.memory_limit()),
                               settings.is_memory_request_known()},
                  .newest_created_at = FromUnixNanos(message.newest_created_at()),
                  .pods = message.pods(),
                  .high_water = Amount(message.has_high_water(), message.high_water()),
                  .high_water_seconds = message.high_water_seconds(),
                  .sizes_heap_by_limit = message.sizes_heap_by_limit()};
  if (message.has_gap_end()) profile.gap_end = FromUnixSeconds(message.gap_end());
  const Spans spans = DecodeSpans(message.spans());
  for (const TimeRange span : spans.ranges()) profile.AddSpan(span);
  ProfileKey key{ValidUtf8(message.namespace_name()), ValidUtf8(message.workload().kind()),
                 ValidUtf8(message.workload().name()), ValidUtf8(message.container()),
                 ValidUtf8(message.namespace_uid())};
  return {std::move(key), std::move(profile)};
}

}  // namespace cristat::query
