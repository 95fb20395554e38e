#include "agent/history/json/members.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "agent/base/text.h"

namespace cristat::history {
namespace {

void WriteNumber(absl::string_view key, double value, bool is_integer, JsonWriter& json) {
  if (!std::isfinite(value)) return;
  if (is_integer && value >= 0) {
    json.Integer(key, value < 0x1p64 ? static_cast<uint64_t>(value) : UINT64_MAX);
  } else {
    // Further digits would only be the noise of binary fractions.
    const double scale = absl::EndsWith(key, "Ratio") ? 1e6 : 1e9;
    json.Decimal(key, std::abs(value) < 1e6 ? std::round(value * scale) / scale : value);
  }
}

void WriteProcesses(const std::vector<Process>& processes, JsonWriter& json) {
  if (processes.empty()) return;
  json.Array("processes", [&] {
    for (const Process& process : processes) {
      json.Object("", [&] {
        json.Integer("pid", process.pid);
        json.Text("name", ValidUtf8(process.name));
        json.Integer("rssBytes", process.resident_bytes);
        if (process.nano_cores)
          json.Decimal("cpuCores", static_cast<double>(*process.nano_cores) / 1e9);
        json.Integer("readBytesPerSecond", process.read_rate);
        json.Integer("writtenBytesPerSecond", process.write_rate);
        json.Integer("outputBytesPerSecond", process.output_rate);
      });
    }
  });
}

// A metric's name needs no escapes.
void WriteAppFigures(const char* key, const AppFigures& figures, Value AppFigure::*member,
                     JsonWriter& json) {
  if (std::ranges::none_of(figures,
                           [&](const AppFigure& it) { return (it.*member).has_value(); })) {
    return;
  }
  json.Object(key, [&] {
    for (const AppFigure& figure : figures) {
      if (figure.*member) json.Decimal(figure.name, *(figure.*member));
    }
  });
}

void WriteWorkload(const Workload& workload, const std::string& display_name, JsonWriter& json) {
  if (!display_name.empty()) json.Text("displayName", display_name);
  if (workload.kind.empty()) return;
  json.Text("workload", workload.name);
  json.Text("workloadKind", workload.kind);
}

// A key comes from a file here, and JsonWriter does not escape keys.
bool IsPlainKey(const std::string& key) {
  return !key.empty() && std::ranges::all_of(key, absl::ascii_isalnum);
}

void WriteGap(const Gap& gap, JsonWriter& json) {
  json.Time("since", gap.span.since);
  json.Time("until", gap.span.until);
  for (const auto& [key, text] : {std::pair("node", &gap.node),
                                  {"message", &gap.cause},
                                  {"namespace", &gap.namespace_name},
                                  {"workload", &gap.workload.name},
                                  {"workloadKind", &gap.workload.kind},
                                  {"pod", &gap.pod}}) {
    if (!text->empty()) json.Text(key, ValidUtf8(*text));
  }
  json.Boolean("temporary", gap.is_temporary);
  json.Boolean("mayHideOomKill", gap.may_hide_oom_kill);
}

}  // namespace

void WriteFigures(const Figures& figures, JsonWriter& json) {
  for (const FigureInfo& info : kFigures) {
    const Value value = figures[info.figure];
    if (value) WriteNumber(info.name, *value, info.is_integer, json);
  }
}

void WriteRow(const Row& row, JsonWriter& json) {
  const Entity& entity = *row.entity;
  const bool has_namespace =
      entity.kind == Entity::Kind::kPod || entity.kind == Entity::Kind::kWorkload;
  if (has_namespace && !entity.namespace_name.empty())
    json.Text("namespace", entity.namespace_name);
  json.Text("name", entity.name);
  if (!entity.id.empty()) json.Text("id", entity.id);
  if (entity.kind == Entity::Kind::kPod && !entity.node.empty()) json.Text("node", entity.node);
  WriteWorkload(entity.workload, entity.display_name, json);
  if (!entity.qos_class.empty()) json.Text("qosClass", entity.qos_class);
  if (!entity.status.empty()) json.Text("status", entity.status);
  if (row.time != kEpoch) json.Time("time", row.time);
  if (row.is_partial) json.Boolean("partial", true);
  WriteFigures(row.figures, json);
  WriteAppFigures("appMetrics", row.app, &AppFigure::value, json);
  WriteAppFigures("appMetricPeaks", row.app, &AppFigure::peak, json);
  if (row.processes) WriteProcesses(row.processes->largest, json);
}

void WriteEvent(const Event& event, JsonWriter& json) {
  json.Time("time", event.time);
  json.Text("kind", event.kind.name());
  if (!event.namespace_name.empty()) json.Text("namespace", event.namespace_name);
  if (!event.pod.empty()) json.Text("pod", event.pod);
  if (!event.container.empty()) json.Text("container", event.container);
  if (!event.node.empty()) json.Text("node", event.node);
  WriteWorkload(event.workload, event.display_name, json);
  json.Text("message", event.message);
  json.Text("type", event.is_warning ? "Warning" : "Normal");
  for (const auto& [figure, value] : event.figures) {
    const std::string& name = figure.name();
    if (IsPlainKey(name)) WriteNumber(name, value, value == std::floor(value), json);
  }
  if (const auto cause = event.cause()) json.Text("cause", cause->name());
  for (const auto& [detail, text] : event.details) {
    if (IsPlainKey(detail.name()) && detail != EventDetail::kCause) json.Text(detail.name(), text);
  }
  WriteProcesses(event.processes, json);
}

void WriteAmount(const char* name, absl::string_view unit, Value value, JsonWriter& json) {
  // A node can send any number, and JSON has no infinity.
  if (!value || !(std::abs(*value) < 0x1p63)) return;
  const std::string key = absl::StrCat(name, unit);
  unit == "Bytes" ? json.Verbatim(key, absl::StrCat(std::llround(*value)))
                  : json.Decimal(key, std::round(*value * 1e6) / 1e6);
}

void WriteProfileKey(const ProfileKey& key, JsonWriter& json) {
  json.Text("namespace", key.namespace_name);
  json.Text("workloadKind", key.kind);
  json.Text("workload", key.workload);
  json.Text("container", key.container);
}

void WriteGaps(std::span<const Gap> gaps, JsonWriter& json) {
  if (gaps.empty()) return;
  json.Boolean("partial", true);
  json.Array("gaps", [&] {
    for (const Gap& gap : gaps) json.Object("", [&] { WriteGap(gap, json); });
  });
}

void WriteMissingNodes(const MissingNodes& nodes, JsonWriter& json) {
  if (nodes.empty()) return;
  json.Array("missingNodes", [&] {
    for (const auto& node : nodes) {
      json.Object("", [&] {
        json.Text("name", node.first);
        json.Text("message", node.second);
      });
    }
  });
}

}  // namespace cristat::history
