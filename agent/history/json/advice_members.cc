#include "agent/history/json/advice_members.h"

#include "agent/history/json/members.h"

namespace cristat::history {
namespace {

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

}  // namespace

void WriteAdvice(const advice::ContainerAdvice& container, JsonWriter& json) {
  WriteProfileKey(container.key, json);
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

}  // namespace cristat::history
