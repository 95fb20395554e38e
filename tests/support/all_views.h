#pragma once

#include <map>
#include <string>

#include "agent/commands/table/arrange.h"
#include "agent/commands/table/report.h"
#include "agent/model/moment_maker.h"
#include "agent/node/views/cri_metrics.h"
#include "agent/node/views/cri_stats.h"
#include "agent/node/views/prometheus.h"
#include "agent/node/views/summary.h"

namespace cristat::test {

// Returns everything that cristat can make of a frame, by the name of the view.
inline std::map<std::string, std::string> AllViews(const Frame& frame) {
  std::map<std::string, std::string> views;
  const Inventory& inventory = *frame.inventory;
  CriStatsEncoder().EncodeContainers(frame, SelectContainers(inventory, "", "", {}),
                                     views["ListContainerStats"]);
  CriStatsEncoder().EncodePods(frame, SelectPods(inventory, "", {}), views["ListPodSandboxStats"]);
  EncodeCriMetrics(frame, views["ListPodSandboxMetrics"]);
  views["ListContainers"] = EncodeContainerList(inventory, {});
  views["ListPodSandbox"] = EncodeSandboxList(inventory, {});
  EncodeSummary(frame, SummaryDetail::kFull, views["/stats/summary"]);
  EncodeSummary(frame, SummaryDetail::kCpuAndMemory, views["/stats/summary, short"]);
  const CallCounts calls;
  const Health health{.calls = &calls};
  const std::vector<CopiedLabel> copied = {{"a", "label_a"}};
  PrometheusEncoder(kResource, {}).Encode(frame, nullptr, views["/metrics/resource"]);
  PrometheusEncoder(kCadvisor, copied).Encode(frame, nullptr, views["/metrics/cadvisor"]);
  PrometheusEncoder(kOwn, copied).Encode(frame, &health, views["/metrics"]);
  const Moment moment = MomentMaker().Make(frame, kEpoch);
  views["top"] = table::AsTable(table::Arrange(moment, {}));
  views["top -o json"] = table::AsJson(table::Arrange(moment, {}), moment, {});
  const table::ViewOptions folded{table::Fold::kNamespace};
  views["top --fold namespace"] =
      table::AsTable(table::Arrange(table::Select(moment, folded), folded));
  return views;
}

}  // namespace cristat::test
