#pragma once

#include <memory>

#include "agent/cli/node.h"
#include "agent/collectors/scheduler.h"
#include "agent/inventory/current_frame.h"
#include "agent/views/overview.h"

namespace cristat {

// The inventory and the collectors of one node. They start with `tracker.Start()`.
struct Sampler {
  // Raises the process's limit on open files as far as it may.
  Sampler(FoundNode found, const Plan& plan);
  ~Sampler();

  // Each collector has a thread, and so have the inventory and statfs.
  static size_t ThreadsFor(const Plan& plan) { return plan.entries().size() + 2; }

  const FoundNode node;
  const AgentFacts facts;
  Store store;
  procfs::DescriptorBudget budget;
  const std::unique_ptr<runtime::Client> runtime;  // null when running alone
  Scheduler scheduler;
  Tracker tracker;
  const CurrentFrame current{tracker, store};
};

}  // namespace cristat
