#pragma once

#include <optional>

#include "agent/cri/client.h"
#include "agent/node/sampling/collector.h"
#include "proto/cri.pb.h"

namespace cristat::runtime {

// The base of the collectors that call the runtime's ContainerStats. Asks about one container at a
// time, because one stuck shim would fail a list of them all. Runs on the collector's own thread.
class StatsCollector : public Collector {
 public:
  // Records each call in `queries`, so that the server does not ask the runtime as well.
  StatsCollector(const CollectorContext& context, const Client* client,
                 Table<RuntimeQuery> Frame::*queries)
      : context_(context), client_(client), queries_table_(queries) {}

  Outcome Collect(const Inputs& inputs, Scope scope) final;

 protected:
  const CollectorContext context_;
  Samples<RuntimeQuery> queries_;

 private:
  // Whether to ask about the container. `others` is null except in a full sweep, when the other
  // collectors' tables show what they have failed to read.
  virtual bool ShouldQuery(const Container& container, const Inputs* others) = 0;

  // Returns how long to wait before asking about the container again.
  virtual Duration HandleReply(const Container& container, const v1::ContainerStats& stats) = 0;

  virtual void Forget(const Inventory& inventory) = 0;
  virtual void Publish() = 0;
  virtual void AfterSweep(const Inputs& /*inputs*/) {}

  const Client* const client_;
  Table<RuntimeQuery> Frame::*const queries_table_;
  uint64_t generation_ = 0;
  SlotMap<MonoTime> not_before_;
  SlotMap<std::optional<MonoTime>> failing_since_;
  MonoTime paused_until_;
};

}  // namespace cristat::runtime
