#include "agent/history/wire/pod_updates.h"

#include "absl/container/flat_hash_set.h"
#include "agent/base/text.h"

namespace cristat::push {
namespace {

using Update = v1::PodUpdate;

void EncodeResources(const Resources& resources, Update::Resources& message) {
  if (resources.millicores) message.set_millicores(*resources.millicores);
  if (resources.memory) message.set_memory(*resources.memory);
  if (resources.ephemeral_storage) message.set_ephemeral_storage(*resources.ephemeral_storage);
}

Resources DecodeResources(const Update::Resources& message) {
  return {message.has_millicores() ? message.millicores() : Count(),
          message.has_memory() ? message.memory() : Count(),
          message.has_ephemeral_storage() ? message.ephemeral_storage() : Count()};
}

template <typename Message>
void EncodeRequirements(const Requirements& requirements, Message& message) {
  EncodeResources(requirements.requests, *message.mutable_requests());
  EncodeResources(requirements.limits, *message.mutable_limits());
}

template <typename Message>
Requirements DecodeRequirements(const Message& message) {
  return {DecodeResources(message.requests()), DecodeResources(message.limits())};
}

void EncodePair(const std::string& key, const std::string& value, Update::Pair& message) {
  message.set_key(key);
  message.set_value(value);
}

PodIdentity DecodeIdentity(const Update::Pod& message) {
  PodIdentity identity{
      .uid = ValidUtf8(message.uid()),
      .namespace_name = ValidUtf8(message.namespace_name()),
      .name = ValidUtf8(message.name()),
      .namespace_uid = ValidUtf8(message.namespace_uid()),
      .workload = {ValidUtf8(message.workload_kind()), ValidUtf8(message.workload_name())}};
  for (const Update::Pair& label : message.labels()) {
    identity.labels.emplace_back(ValidUtf8(label.key()), ValidUtf8(label.value()));
  }
  return identity;
}

PodSpec DecodeSpec(const Update::Spec& message, PodIdentity identity) {
  PodSpec spec{DecodeRequirements(message), std::move(identity), ValidUtf8(message.qos_class())};
  for (const Update::Container& container : message.containers()) {
    ContainerSpec& decoded = spec.containers.emplace_back(ContainerSpec{
        DecodeRequirements(container), ValidUtf8(container.name()), container.restarts()});
    for (const Update::Pair& mount : container.mounts()) {
      decoded.mounts.push_back({ValidUtf8(mount.key()), ValidUtf8(mount.value())});
    }
  }
  for (const Update::Volume& volume : message.volumes()) {
    spec.volumes.push_back({ValidUtf8(volume.name()), ValidUtf8(volume.claim()),
                            volume.has_size_limit() ? volume.size_limit() : Count()});
  }
  const Update::AppAnnotations& app = message.app();
  spec.app = {app.metrics(), app.port(), app.path(), app.scheme()};
  return spec;
}

void EncodeStop(const Stop& stop, Update::Stop& message) {
  message.set_cause(stop.cause.name());
  message.set_evidence(stop.evidence);
  for (const auto& [key, text] : stop.details) EncodePair(key.name(), text, *message.add_details());
  message.set_is_meant(stop.is_meant);
}

Stop DecodeStop(const Update::Stop& message) {
  Stop stop{.cause = OpenEnum<Cause>(ValidUtf8(message.cause())),
            .evidence = ValidUtf8(message.evidence()),
            .is_meant = message.is_meant()};
  for (const Update::Pair& detail : message.details()) {
    stop.details.emplace_back(ValidUtf8(detail.key()), ValidUtf8(detail.value()));
  }
  return stop;
}

PodStops DecodeStops(const Update::Stops& message) {
  PodStops stops{.ended_before = {message.ended_before().begin(), message.ended_before().end()},
                 .unproven = {message.unproven().begin(), message.unproven().end()}};
  if (message.has_of_pod()) stops.of_pod = DecodeStop(message.of_pod());
  for (const Update::Stop& kill : message.kills()) {
    stops.kills[kill.container()] = {FromUnixSeconds(kill.time()), DecodeStop(kill)};
  }
  return stops;
}

}  // namespace

// Other volumes tell an agent nothing, and that of the token has a new name in each pod.
std::string EncodeSpec(const PodSpec& spec) {
  Update::Spec message;
  EncodeRequirements(spec, message);
  message.set_qos_class(spec.qos_class);
  if (!spec.app.metrics.empty()) {
    Update::AppAnnotations& app = *message.mutable_app();
    app.set_metrics(spec.app.metrics);
    app.set_port(spec.app.port);
    app.set_path(spec.app.path);
    app.set_scheme(spec.app.scheme);
  }
  absl::flat_hash_set<absl::string_view> claimed;
  for (const VolumeSpec& volume : spec.volumes) {
    if (volume.claim.empty() && !volume.size_limit) continue;
    if (!volume.claim.empty()) claimed.insert(volume.name);
    Update::Volume& encoded = *message.add_volumes();
    encoded.set_name(volume.name);
    encoded.set_claim(volume.claim);
    if (volume.size_limit) encoded.set_size_limit(*volume.size_limit);
  }
  for (const ContainerSpec& container : spec.containers) {
    Update::Container& encoded = *message.add_containers();
    EncodeRequirements(container, encoded);
    encoded.set_name(container.name);
    encoded.set_restarts(container.restarts);
    for (const auto& [path, volume] : container.mounts) {
      if (claimed.contains(volume)) EncodePair(path, volume, *encoded.add_mounts());
    }
  }
  return message.SerializeAsString();
}

void Encode(const PodIdentity& identity, Update::Pod& message) {
  message.set_uid(identity.uid);
  message.set_namespace_name(identity.namespace_name);
  message.set_name(identity.name);
  message.set_namespace_uid(identity.namespace_uid);
  for (const auto& [key, value] : identity.labels) EncodePair(key, value, *message.add_labels());
  message.set_workload_kind(identity.workload.kind);
  message.set_workload_name(identity.workload.name);
}

void Encode(const PodStops& stops, Update::Stops& message) {
  if (stops.of_pod) EncodeStop(*stops.of_pod, *message.mutable_of_pod());
  for (const auto& [container, kill] : stops.kills) {
    Update::Stop& encoded = *message.add_kills();
    EncodeStop(kill.stop, encoded);
    encoded.set_container(container);
    encoded.set_time(ToUnixSeconds(kill.time));
  }
  for (const std::string& id : stops.ended_before) message.add_ended_before(id);
  for (const std::string& id : stops.unproven) message.add_unproven(id);
}

std::optional<PodUpdate> DecodePodUpdate(const std::string& bytes) {
  Update message;
  if (!message.ParseFromString(bytes)) return std::nullopt;
  PodUpdate update{.is_whole = message.is_whole()};
  for (const Update::Pod& pod : message.pods()) {
    Update::Spec spec;
    if (!spec.ParseFromString(pod.spec())) return std::nullopt;
    update.pods.push_back({DecodeSpec(spec, DecodeIdentity(pod)), pod.version(),
                           pod.controller_uid(), pod.controller_version(), pod.has_ended()});
    if (pod.has_stops()) update.stops[update.pods.back().spec.Key()] = DecodeStops(pod.stops());
  }
  return update;
}

}  // namespace cristat::push
