#include "agent/base/json_writer.h"
#include "agent/commands/recommend/formats.h"
#include "agent/commands/table/report.h"
#include "agent/history/json/members.h"

namespace cristat::recommend {
namespace {

using history::WriteAmount;

void WriteResource(const advice::ContainerAdvice& container, const advice::ResourceAdvice& item,
                   absl::string_view unit, JsonWriter& json) {
  const advice::Amounts advised = item.advised.value_or(advice::Amounts());
  for (const auto& [name, value] : {std::pair("request", item.today.request),
                                    {"limit", item.today.limit},
                                    {"p50", item.median},
                                    {"p95", item.p95},
                                    {"p99", item.p99},
                                    {"peak", item.peak},
                                    {"startUpPeak", item.start_up_peak},
                                    {"advisedRequest", advised.request},
                                    {"advisedLimit", advised.limit},
                                    {"frees", item.freed}}) {
    WriteAmount(name, unit, value, json);
  }
  json.Boolean("isRequestKnown", item.is_request_known);
  json.Text("reason", item.reason);
  if (const std::string why = advice::WhyNoPatch(container, item); !why.empty())
    json.Text("noPatch", why);
}

void WriteContainer(const advice::ContainerAdvice& container, JsonWriter& json) {
  history::WriteProfileKey(container.key, json);
  if (!container.managed_by.empty()) json.Text("managedBy", container.managed_by);
  if (container.is_partial) json.Boolean("partial", true);
  json.Integer("pods", container.pods);
  json.Integer("historySeconds", static_cast<uint64_t>(container.history / 1s));
  json.Object("cpu", [&] {
    WriteResource(container, container.cpu, "Cores", json);
    WriteAmount("throttled", "Ratio", container.throttled_ratio, json);
    WriteAmount("startUpThrottled", "Ratio", container.start_up_throttled_ratio, json);
  });
  json.Object("memory", [&] {
    WriteResource(container, container.memory, "Bytes", json);
    json.Integer("oomKills", container.oom_kills);
  });
}

void WriteTotal(const std::string& name, const advice::NamespaceTotal& total, JsonWriter& json) {
  json.Text("name", name);
  if (total.is_partial) json.Boolean("partial", true);
  json.Integer("containers", total.containers);
  json.Integer("advisedContainers", total.advised_containers);
  if (total.advised_containers == 0) return;
  WriteAmount("frees", "Cores", total.freed_cores, json);
  WriteAmount("frees", "Bytes", total.freed_bytes, json);
}

}  // namespace

std::string AsJson(const advice::Report& report) {
  return table::JsonLine([&](JsonWriter& json) {
    json.Time("since", report.range.since);
    json.Time("until", report.range.until);
    json.Integer("minHistorySeconds", static_cast<uint64_t>(report.min_history / 1s));
    json.Array("containers", [&] {
      for (const auto& container : report.containers) {
        json.Object("", [&] { WriteContainer(container, json); });
      }
    });
    json.Array("namespaces", [&] {
      for (const auto& entry : report.namespaces) {
        json.Object("", [&] { WriteTotal(entry.first, entry.second, json); });
      }
    });
    history::WriteMissingNodes(report.missing_nodes, json);
    history::WriteGaps(report.gaps, json);
  });
}

}  // namespace cristat::recommend
