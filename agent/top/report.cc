#include "agent/top/report.h"

#include <cmath>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "agent/base/text.h"
#include "agent/views/json_writer.h"

namespace cristat::top {
namespace {

using Cells = std::vector<std::string>;

void AddRows(const Item& item, std::vector<Cells>& rows) {
  Cells& row = rows.emplace_back();
  row.push_back(absl::StrReplaceAll(PrintableAscii(item.path.empty() ? item.name : item.path),
                                    {{" ", "\\x20"}}));
  for (const Column& column : Columns()) {
    const Value value = column.value(item.figures);
    row.push_back(value ? column.text(*value, item.figures) : "-");
  }
  for (const Item& child : item.children) AddRows(child, rows);
}

void WriteItem(const Item& item, JsonWriter& json) {
  if (!item.namespace_name.empty()) json.Text("namespace", item.namespace_name);
  json.Text("name", item.name);
  if (!item.id.empty()) json.Text("id", item.id);
  const v1::Figures& f = item.figures;
  if (f.has_cpu_time()) json.Time("time", f.cpu_time());
#define CRISTAT_DECIMAL(key, field) \
  if (f.has_##field() && std::isfinite(f.field())) json.Decimal(key, f.field())
#define CRISTAT_INTEGER(key, field) \
  if (f.has_##field()) json.Integer(key, f.field())
  CRISTAT_DECIMAL("cpuCores", cpu_cores);
  CRISTAT_DECIMAL("cpuRequestCores", cpu_request_cores);
  CRISTAT_DECIMAL("cpuLimitCores", cpu_limit_cores);
  CRISTAT_DECIMAL("throttledRatio", throttled_ratio);
  CRISTAT_INTEGER("workingSetBytes", working_set_bytes);
  CRISTAT_INTEGER("memoryLimitBytes", memory_limit_bytes);
  CRISTAT_DECIMAL("cpuPressureRatio", cpu_pressure_ratio);
  CRISTAT_DECIMAL("memoryPressureRatio", memory_pressure_ratio);
  CRISTAT_DECIMAL("ioPressureRatio", io_pressure_ratio);
  CRISTAT_INTEGER("diskBytes", disk_bytes);
  CRISTAT_INTEGER("diskLimitBytes", disk_limit_bytes);
  CRISTAT_DECIMAL("rxBytesPerSecond", received_bytes_per_second);
  CRISTAT_DECIMAL("txBytesPerSecond", sent_bytes_per_second);
  CRISTAT_INTEGER("oomKills", oom_kills);
#undef CRISTAT_DECIMAL
#undef CRISTAT_INTEGER
}

void WriteChildren(const Item& parent, JsonWriter& json) {
  for (const Item& item : parent.children) {
    json.Object("", [&] {
      WriteItem(item, json);
      if (!item.children.empty()) json.Array("containers", [&] { WriteChildren(item, json); });
    });
  }
}

}  // namespace

std::string AsTable(const Item& node) {
  std::vector<Cells> rows = {{"NAME"}};
  for (const Column& column : Columns()) rows.front().emplace_back(column.heading);
  AddRows(node, rows);
  std::vector<int> widths(rows.front().size());
  for (const Cells& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      widths[i] = std::max(widths[i], static_cast<int>(row[i].size()));
    }
  }
  std::string table;
  for (const Cells& row : rows) {
    absl::StrAppendFormat(&table, "%-*s", widths[0], row[0]);
    for (size_t i = 1; i < row.size(); ++i) {
      absl::StrAppendFormat(&table, "  %*s", widths[i], row[i]);
    }
    table += '\n';
  }
  return table;
}

std::string AsJson(const Item& node, bool lists_namespaces) {
  std::string text;
  {
    JsonWriter json(text);
    json.Object("", [&] {
      json.Object("node", [&] { WriteItem(node, json); });
      const auto write_children = [&] { WriteChildren(node, json); };
      lists_namespaces ? json.Array("namespaces", write_children)
                       : json.Array("pods", write_children);
    });
  }
  return text + "\n";
}

}  // namespace cristat::top
