#pragma once

#include <string>
#include <vector>

#include "agent/node/views/copied_labels.h"
#include "agent/node/views/metric.h"
#include "agent/node/views/per_target.h"

namespace cristat {

// Encodes one endpoint in Prometheus's text format. It keeps each row's escaped labels from one
// frame to the next. Not thread-safe.
class PrometheusEncoder {
 public:
  PrometheusEncoder(Endpoint endpoint, std::vector<CopiedLabel> copied,
                    std::vector<std::string> hidden_groups = {})
      : endpoint_(endpoint), copied_(std::move(copied)), hidden_groups_(std::move(hidden_groups)) {}

  // kOwn needs `health`.
  void Encode(const Frame& frame, const Health* health, std::string& reply);

 private:
  struct RowState {
    bool is_final = false;
    RowKind kind = kMachineRow;
    std::string labels;  // As WriteLabel writes them.
    PairedWorkingSet paired;
  };

  RowState& StateOf(const MetricRow& row);

  const Endpoint endpoint_;
  const std::vector<CopiedLabel> copied_;
  const std::vector<std::string> hidden_groups_;
  PerTarget<std::unique_ptr<RowState>> states_;
  RowState machine_state_;
};

}  // namespace cristat
