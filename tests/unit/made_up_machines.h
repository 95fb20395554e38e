#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <random>

#include "agent/cluster/agents/agents.h"
#include "agent/cluster/cluster.h"
#include "agent/history/backup.h"
#include "agent/history/wire/packing.h"

// Made-up nodes and their agents, for the ledger to follow.
namespace cristat::test::ledger_replicas {

struct Machine {
  std::optional<cluster::NodeObject> object;
  bool has_agent = true;
  bool is_old_agent = false;
  Spans recorded;
  std::vector<Event> kills;
  size_t padding = 0;                      // Bytes that its answers take at least, if they may.
  std::function<Backup(TimeRange)> usage;  // If set, gives the profiles and exits of a range.
};

// The streams of one replica. Each agent answers at once.
class Streams final : public cluster::Agents {
 public:
  explicit Streams(const std::map<std::string, Machine>& machines) : machines_(machines) {}

  void Ask(std::vector<std::shared_ptr<cluster::Node>> nodes, uint64_t /*id*/, std::string text,
           Listener listener) override {
    ++queries;
    query::v1::Query query;
    ASSERT_TRUE(query.ParseFromString(text));
    const cluster::Node* node = nodes.at(0).get();
    const Machine& machine = machines_.at(names_.at(node));
    if (!machine.has_agent || machine.recorded.empty()) return listener(node, std::nullopt);
    const TimeRange range{FromUnixSeconds(query.since()), FromUnixSeconds(query.until())};
    Backup backup;
    std::ranges::copy_if(machine.kills, std::back_inserter(backup.events),
                         [&](const Event& kill) { return range.Overlaps(kill.time, kill.time); });
    backup.event_spans = backup.profile_spans = backup.oom_kill_spans =
        machine.recorded.Within(range);
    if (machine.usage) backup.Add(machine.usage(range));
    query::v1::Answer answer;
    Encode(backup, answer);
    std::string noise(std::min<size_t>(machine.padding, query.max_bytes() - 200), 0);
    std::ranges::generate(noise, [this] { return static_cast<char>(engine_()); });
    answer.set_recording_fault(noise);
    query::Packer packer;
    ASSERT_TRUE(packer.Add(answer).ok());
    push::v1::AnswerPart part;
    part.set_data(*packer.Finish());
    part.set_is_last(true);
    part.set_recorded_since(ToUnixSeconds(machine.recorded.ranges().front().since));
    part.set_recorded_until(ToUnixSeconds(machine.recorded.ranges().back().until));
    listener(node, std::move(part));
  }
  void Cancel(std::vector<std::shared_ptr<cluster::Node>> /*nodes*/, uint64_t /*id*/) override {}

  // Gives the replica each agent's report, and with `sees_changes` each Node object too.
  void Feed(cluster::Cluster& cluster, MonoTime now, bool sees_changes = true) {
    for (const auto& [name, machine] : machines_) {
      if (sees_changes && machine.object) cluster.PutNode(*machine.object, 1);
      if (sees_changes && !machine.object) cluster.RemoveNode(name);
      const std::shared_ptr<cluster::Node> node = cluster.NodeNamed(name);
      names_[node.get()] = name;
      if (!machine.has_agent) continue;
      node->TakePush(usage_, now);
      node->SetNews({machine.is_old_agent ? 0 : machine.kills.size() + 1,
                     machine.kills.empty() ? kEpoch : machine.kills.back().time});
    }
  }

  size_t queries = 0;

 private:
  const std::map<std::string, Machine>& machines_;
  const std::shared_ptr<const NodeUsage> usage_ = std::make_shared<NodeUsage>();
  std::map<const cluster::Node*, std::string> names_;
  std::minstd_rand engine_;
};

}  // namespace cristat::test::ledger_replicas
