#include "agent/history/blocks/messages.h"

#include <algorithm>
#include <cmath>

#include "agent/base/text.h"

namespace cristat::history {
namespace {

constexpr uint64_t kKibibyte = 1024;
constexpr uint64_t kMillicore = 1'000'000;

using Named = stored::Carryover::Named;
using OfContainer = stored::Carryover::OfContainer;

// In the order of stored::Entity::Kind.
constexpr Entity::Kind kStoredKinds[] = {
    Entity::Kind::kNode,   Entity::Kind::kNamespace, Entity::Kind::kPod,  Entity::Kind::kContainer,
    Entity::Kind::kVolume, Entity::Kind::kWorkload,  Entity::Kind::kTotal};

template <typename Message>
void EncodeWorkload(const Workload& workload, Message& message) {
  if (workload.kind.empty()) return;
  message.mutable_workload()->set_kind(workload.kind);
  message.mutable_workload()->set_name(workload.name);
}

Workload Decode(const stored::Workload& message) {
  return {ValidUtf8(message.kind()), ValidUtf8(message.name())};
}

void Encode(const Labels& labels, Repeated<stored::Label>& messages) {
  for (const auto& [key, value] : labels) {
    stored::Label& label = *messages.Add();
    label.set_key(key);
    label.set_value(value);
  }
}

Labels Decode(const Repeated<stored::Label>& messages) {
  Labels labels;
  for (const stored::Label& label : messages) {
    labels.emplace_back(ValidUtf8(label.key()), ValidUtf8(label.value()));
  }
  return labels;
}

Named& Add(const Names& names, uint64_t value, Repeated<Named>& messages) {
  Named& named = *messages.Add();
  named.set_namespace_name(names[0]);
  named.set_pod(names[1]);
  named.set_container(names[2]);
  named.set_value(value);
  return named;
}

Names NamesOf(const Named& named) {
  return {ValidUtf8(named.namespace_name()), ValidUtf8(named.pod()), ValidUtf8(named.container())};
}

void Encode(const std::vector<ContainerValue>& values, Repeated<OfContainer>& messages) {
  for (const auto& [id, value] : values) {
    OfContainer& message = *messages.Add();
    message.set_id(id);
    message.set_value(value);
  }
}

std::vector<ContainerValue> Decode(const Repeated<OfContainer>& messages) {
  std::vector<ContainerValue> values;
  for (const OfContainer& message : messages) values.push_back({message.id(), message.value()});
  return values;
}

}  // namespace

void Encode(const Entity& entity, stored::Entity& message) {
  message.set_kind(static_cast<stored::Entity::Kind>(std::ranges::find(kStoredKinds, entity.kind) -
                                                     kStoredKinds));
  message.set_namespace_name(entity.namespace_name);
  message.set_pod(entity.pod);
  message.set_name(entity.name);
  message.set_id(entity.id);
  message.set_created_at(ToUnixNanos(entity.created_at));
  Encode(entity.labels, *message.mutable_labels());
  message.set_uses_host_network(entity.uses_host_network);
  EncodeWorkload(entity.workload, message);
  message.set_qos_class(entity.qos_class);
  message.set_display_name(entity.display_name);
  message.set_uid(entity.uid);
  message.set_namespace_uid(entity.namespace_uid);
  message.set_node(entity.node);
  message.set_status(entity.status);
}

std::shared_ptr<const Entity> Decode(const stored::Entity& message, const std::string& node) {
  if (!stored::Entity::Kind_IsValid(message.kind())) return nullptr;
  Entity entity{kStoredKinds[message.kind()],
                message.namespace_name(),
                message.pod(),
                message.name(),
                message.id(),
                FromUnixNanos(message.created_at()),
                Decode(message.labels()),
                message.uses_host_network(),
                Decode(message.workload()),
                message.qos_class(),
                message.display_name(),
                node.empty() ? message.node() : node,
                ValidUtf8(message.uid()),
                ValidUtf8(message.namespace_uid()),
                message.status()};
  if (entity.kind == Entity::Kind::kPod && entity.workload.kind.empty()) {
    entity.workload = WorkloadByLabels(entity.pod, entity.labels, entity.created_at);
  }
  return MakeEntity(std::move(entity));
}

void Encode(const std::vector<Process>& processes, Repeated<stored::Process>& messages) {
  for (const Process& process : processes) {
    stored::Process& message = *messages.Add();
    message.set_pid(process.pid);
    message.set_name(process.name);
    if (process.resident_bytes) message.set_resident_kibibytes(*process.resident_bytes / kKibibyte);
    if (process.nano_cores) message.set_millicores(*process.nano_cores / kMillicore);
    if (process.read_rate) message.set_read_rate(*process.read_rate / kKibibyte);
    if (process.write_rate) message.set_write_rate(*process.write_rate / kKibibyte);
    if (process.output_rate) message.set_output_rate(*process.output_rate / kKibibyte);
  }
}

std::vector<Process> Decode(const Repeated<stored::Process>& messages) {
  std::vector<Process> processes;
  for (const stored::Process& message : messages) {
    Process& process = processes.emplace_back(Process{message.pid(), ValidUtf8(message.name())});
    if (message.has_resident_kibibytes()) {
      process.resident_bytes = message.resident_kibibytes() * kKibibyte;
    }
    if (message.has_millicores()) process.nano_cores = message.millicores() * kMillicore;
    if (message.has_read_rate()) process.read_rate = message.read_rate() * kKibibyte;
    if (message.has_write_rate()) process.write_rate = message.write_rate() * kKibibyte;
    if (message.has_output_rate()) process.output_rate = message.output_rate() * kKibibyte;
  }
  return processes;
}

void Encode(const Event& event, stored::Event& message) {
  message.set_time(ToUnixSeconds(event.time));
  message.set_sequence(event.sequence);
  message.set_namespace_uid(event.namespace_uid);
  message.set_node(event.node);
  message.set_kind(event.kind.name());
  message.set_is_warning(event.is_warning);
  message.set_namespace_name(event.namespace_name);
  message.set_pod(event.pod);
  message.set_pod_uid(event.pod_uid);
  message.set_container(event.container);
  Encode(event.pod_labels, *message.mutable_pod_labels());
  message.set_message(event.message);
  for (const auto& [name, value] : event.figures) {
    stored::Event::Figure& figure = *message.add_figures();
    figure.set_name(name.name());
    figure.set_value(value);
  }
  for (const auto& [name, text] : event.details) {
    stored::Label& detail = *message.add_details();
    detail.set_key(name.name());
    detail.set_value(text);
  }
  Encode(event.processes, *message.mutable_processes());
  EncodeWorkload(event.workload, message);
  message.set_display_name(event.display_name);
}

Event Decode(const stored::Event& message) {
  Event event{.time = FromUnixSeconds(message.time()),
              .kind = OpenEnum<EventKind>(ValidUtf8(message.kind())),
              .is_warning = message.is_warning(),
              .namespace_name = ValidUtf8(message.namespace_name()),
              .pod = ValidUtf8(message.pod()),
              .pod_uid = ValidUtf8(message.pod_uid()),
              .container = ValidUtf8(message.container()),
              .pod_labels = Decode(message.pod_labels()),
              .message = ValidUtf8(message.message()),
              .processes = Decode(message.processes()),
              .sequence = message.sequence(),
              .workload = Decode(message.workload()),
              .display_name = ValidUtf8(message.display_name()),
              .node = ValidUtf8(message.node()),
              .namespace_uid = ValidUtf8(message.namespace_uid())};
  if (event.workload.kind.empty()) {
    event.workload = WorkloadByLabels(event.pod, event.pod_labels, event.time);
  }
  for (auto& [name, text] : Decode(message.details())) event.details.emplace_back(name, text);
  for (const stored::Event::Figure& figure : message.figures()) {
    if (!std::isfinite(figure.value())) continue;
    event.figures.emplace_back(ValidUtf8(figure.name()), figure.value());
  }
  return event;
}

void Encode(const Carryover& carryover, stored::Carryover& message) {
  for (const NamedValue& kills : carryover.oom_kills.entries) {
    Named& named = Add({kills.namespace_name, kills.pod, kills.container}, kills.value,
                       *message.mutable_oom_kills());
    Encode(kills.pod_labels, *named.mutable_pod_labels());
  }
  Encode(carryover.oom_kills.containers, *message.mutable_counted_oom_kills());
  for (const auto& [names, level] : carryover.cpu.reservations) {
    Add(names, level, *message.mutable_reserved_nano_cores());
  }
  for (const auto& [names, level] : carryover.memory.reservations) {
    Add(names, level, *message.mutable_reserved_bytes());
  }
  Encode(carryover.reported_oom_kills, *message.mutable_reported_oom_kills());
  Encode(carryover.lifetime_peaks, *message.mutable_peak_working_sets());
}

Carryover Decode(const stored::Carryover& message) {
  Carryover carryover;
  for (const Named& kills : message.oom_kills()) {
    const Names names = NamesOf(kills);
    carryover.oom_kills.entries.push_back(
        {names[0], names[1], names[2], kills.value(), Decode(kills.pod_labels())});
  }
  carryover.oom_kills.containers = Decode(message.counted_oom_kills());
  for (const Named& level : message.reserved_nano_cores()) {
    carryover.cpu.reservations[NamesOf(level)] = level.value();
  }
  for (const Named& level : message.reserved_bytes()) {
    carryover.memory.reservations[NamesOf(level)] = level.value();
  }
  carryover.reported_oom_kills = Decode(message.reported_oom_kills());
  carryover.lifetime_peaks = Decode(message.peak_working_sets());
  return carryover;
}

void Encode(const Histogram& histogram, stored::Histogram& message) {
  uint32_t before = 0;
  for (const auto& [bucket, count] : histogram.counts) {
    message.add_buckets(bucket - std::exchange(before, bucket));
    message.add_counts(static_cast<uint32_t>(std::min<uint64_t>(count, UINT32_MAX)));
  }
}

Histogram Decode(const stored::Histogram& message, double growth) {
  const auto highest = static_cast<uint32_t>(std::log(0x1p70) / std::log(growth));
  Histogram histogram{.growth = growth};
  histogram.counts.reserve(std::min<size_t>(message.buckets_size(), highest + 1));
  uint32_t bucket = 0;
  for (int i = 0; i < std::min(message.buckets_size(), message.counts_size()); ++i) {
    bucket += message.buckets(i);
    histogram.counts[std::min(bucket, highest)] += message.counts(i);
  }
  return histogram;
}

}  // namespace cristat::history
