#include "agent/commands/table/report.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "agent/base/text.h"
#include "agent/base/time/times.h"

namespace cristat::table {
namespace {

size_t WidthOf(const std::string& text) {
  return std::ranges::count_if(text, [](char c) { return (c & 0xC0) != 0x80; });
}

void AddRows(const Item& item, bool has_node_column, std::vector<Cells>& rows) {
  Cells& cells = rows.emplace_back();
  cells.push_back(AsWord(item.path.empty() ? item.row.entity->name : item.path));
  for (const Column& column : TopColumns()) cells.push_back(column.Text(item.row));
  const std::string& node = item.row.entity->node;
  if (has_node_column) cells.push_back(node.empty() ? "-" : AsWord(node));
  for (const Item& child : item.children) AddRows(child, has_node_column, rows);
}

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

void WriteWorkload(const Workload& workload, const std::string& display_name, JsonWriter& json) {
  if (!display_name.empty()) json.Text("displayName", display_name);
  if (workload.kind.empty()) return;
  json.Text("workload", workload.name);
  json.Text("workloadKind", workload.kind);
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
  if (row.time != kEpoch) json.Time("time", row.time);
  for (const FigureInfo& info : kFigures) {
    const Value value = row.figures[info.figure];
    if (value) WriteNumber(info.name, *value, info.is_integer, json);
  }
  if (row.processes) WriteProcesses(row.processes->largest, json);
}

void WriteItems(const std::vector<Item>& items, JsonWriter& json) {
  for (const Item& item : items) {
    json.Object("", [&] {
      WriteRow(item.row, json);
      if (!item.children.empty())
        json.Array("containers", [&] { WriteItems(item.children, json); });
      if (!item.volumes.empty()) json.Array("volumes", [&] { WriteItems(item.volumes, json); });
    });
  }
}

// A key comes from a file here, and JsonWriter does not escape keys.
bool IsPlainKey(const std::string& key) {
  return !key.empty() && std::ranges::all_of(key, absl::ascii_isalnum);
}

}  // namespace

std::string AsWord(absl::string_view name) {
  return absl::StrReplaceAll(PrintableAscii(name), {{" ", "\\x20"}});
}

void FitColumns(const Cells& row, std::vector<size_t>& widths) {
  widths.resize(std::max(widths.size(), row.size()));
  for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], WidthOf(row[i]));
}

std::string TableLine(const Cells& row, const std::vector<size_t>& widths, size_t last_number) {
  std::string line;
  for (size_t i = 0; i < row.size(); ++i) {
    const std::string padding(widths[i] - WidthOf(row[i]), ' ');
    if (i > 0) line += "  ";
    line += i > 0 && i <= last_number ? padding + row[i] : row[i] + padding;
  }
  line.erase(line.find_last_not_of(' ') + 1).push_back('\n');
  return line;
}

std::string Tabulate(const std::vector<Cells>& rows, size_t last_number) {
  std::vector<size_t> widths;
  for (const Cells& row : rows) FitColumns(row, widths);
  std::string table;
  for (const Cells& row : rows) table += TableLine(row, widths, last_number);
  return table;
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

std::string AsTable(const Item& node) {
  std::vector<Cells> rows = {{"NAME"}};
  for (const Column& column : TopColumns()) rows.front().emplace_back(column.heading);
  const bool has_node_column = std::ranges::any_of(node.children, [](const Item& item) {
    return item.row.entity->kind == Entity::Kind::kPod && !item.row.entity->node.empty();
  });
  if (has_node_column) rows.front().emplace_back("NODE");
  AddRows(node, has_node_column, rows);
  return Tabulate(rows, TopColumns().size());
}

std::string AsJson(const Item& node, const Moment& moment, const ViewOptions& view) {
  const Entity::Kind listed = view.ListedKind(moment);
  const char* list = listed == Entity::Kind::kNamespace  ? "namespaces"
                     : listed == Entity::Kind::kWorkload ? "workloads"
                     : listed == Entity::Kind::kNode     ? "nodes"
                                                         : "pods";
  return JsonLine([&](JsonWriter& json) {
    json.Time("time", moment.time);
    json.Integer("seconds", moment.seconds);
    if (!node.row.entity->name.empty() || !moment.is_cluster) {
      json.Object(moment.is_cluster ? "total" : "node", [&] { WriteRow(node.row, json); });
    }
    json.Array(list, [&] { WriteItems(node.children, json); });
    WriteMissingNodes(moment.missing_nodes, json);
  });
}

std::string AsJson(const Event& event) {
  return JsonLine([&](JsonWriter& json) {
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
    for (const auto& [detail, text] : event.details) {
      if (IsPlainKey(detail.name())) json.Text(detail.name(), text);
    }
    WriteProcesses(event.processes, json);
  });
}

std::string AsText(const Event& event) {
  return absl::StrFormat("%s  %-10s  %s: %s\n", TimeWithZoneText(event.time),
                         AsWord(event.kind.name()),
                         !event.pod.empty()   ? AsWord(event.Path())
                         : event.node.empty() ? "the node"
                                              : "node/" + AsWord(event.node),
                         PrintableAscii(event.message));
}

}  // namespace cristat::table
