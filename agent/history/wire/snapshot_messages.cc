#include "agent/history/wire/snapshot_messages.h"

#include "agent/history/blocks/block_builder.h"
#include "agent/history/blocks/block_moments.h"

namespace cristat::snapshot {
namespace {

void Encode(const AgentStatus& agent, v1::AgentStatus& message) {
  message.set_version(agent.version);
  message.set_descriptor_limit(agent.descriptor_limit);
  message.set_runtime_socket(agent.runtime_socket);
  message.set_is_stalled(agent.is_stalled);
  message.set_record_dir(agent.record_dir);
  for (const AgentProblem& problem : agent.problems) {
    v1::AgentStatus::Problem& added = *message.add_problems();
    added.set_kind(problem.kind);
    added.set_detail(problem.detail);
    added.set_advice(problem.advice);
    added.set_is_failure(problem.is_failure);
  }
  for (const ReaderState& reader : agent.readers) {
    v1::AgentStatus::Reader& added = *message.add_readers();
    added.set_name(reader.name);
    added.set_refusal(reader.refusal);
  }
}

}  // namespace

std::string Serialize(const Snapshot& snapshot) {
  v1::Snapshot message;
  Encode(snapshot.agent, *message.mutable_agent());
  history::BlockBuilder block;
  block.Add(snapshot.moment);
  *message.mutable_moment() = block.Take();
  for (const auto& [id, reading] : snapshot.readings) {
    v1::Reading& added = *message.add_readings();
    added.set_id(id);
    added.set_cpu_time(ToUnixNanos(reading.cpu_time));
    added.set_cpu_usage_ns(reading.cpu_usage_ns);
    added.set_memory_time(ToUnixNanos(reading.memory_time));
    if (reading.working_set) added.set_working_set(*reading.working_set);
  }
  return message.SerializeAsString();
}

AgentStatus Decode(const v1::AgentStatus& message) {
  AgentStatus agent{.version = message.version(),
                    .descriptor_limit = message.descriptor_limit(),
                    .runtime_socket = message.runtime_socket(),
                    .is_stalled = message.is_stalled(),
                    .record_dir = message.record_dir()};
  for (const v1::AgentStatus::Problem& it : message.problems()) {
    agent.problems.push_back({it.kind(), it.detail(), it.advice(), it.is_failure()});
  }
  for (const v1::AgentStatus::Reader& it : message.readers()) {
    agent.readers.push_back({it.name(), it.refusal()});
  }
  return agent;
}

absl::StatusOr<Snapshot> Decode(const v1::Snapshot& message) {
  Snapshot snapshot{.agent = Decode(message.agent())};
  absl::Status status = history::VisitMoments(message.moment(), {}, [&](const Moment& moment) {
    snapshot.moment = moment;
    return false;
  });
  if (!status.ok()) return status;
  for (const v1::Reading& it : message.readings()) {
    snapshot.readings[it.id()] = {.cpu_time = FromUnixNanos(it.cpu_time()),
                                  .cpu_usage_ns = it.cpu_usage_ns(),
                                  .memory_time = FromUnixNanos(it.memory_time()),
                                  .working_set = it.has_working_set() ? it.working_set() : Count()};
  }
  // A block has one time for all rows, which would make an old sample look fresh.
  for (Row& row : snapshot.moment.rows) {
    const auto reading = snapshot.readings.find(row.entity->id);
    if (row.time != kEpoch && reading != snapshot.readings.end())
      row.time = reading->second.cpu_time;
  }
  return snapshot;
}

}  // namespace cristat::snapshot
