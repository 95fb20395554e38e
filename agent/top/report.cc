#include "agent/top/report.h"

#include <cmath>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "agent/base/json_writer.h"
#include "agent/base/text.h"

namespace cristat::top {
namespace {

using Cells = std::vector<std::string>;

void AddRows(const Item& item, std::vector<Cells>& rows) {
  Cells& row = rows.emplace_back();
  row.push_back(absl::StrReplaceAll(PrintableAscii(item.path.empty() ? item.name : item.path),
                                    {{" ", "\\x20"}}));
  for (const Column& column : Columns()) {
    const Value value = column.value(item);
    row.push_back(value ? column.text(*value, item) : "-");
  }
  for (const Item& child : item.children) AddRows(child, rows);
}

void WriteItem(const Item& item, JsonWriter& json) {
  if (!item.namespace_name.empty()) json.Text("namespace", item.namespace_name);
  json.Text("name", item.name);
  if (!item.id.empty()) json.Text("id", item.id);
  const Sample<Cpu>* cpu =
      item.subject ? item.subject->frame().cpu.Find(item.subject->target()) : nullptr;
  if (cpu != nullptr) json.Time("time", cpu->time);
  for (const Field& field : Fields()) {
    const Value value = item.Read(field);
    if (!value || !std::isfinite(*value)) continue;
    if (field.is_integer) {
      json.Integer(field.json_key, *value < 0x1p64 ? static_cast<uint64_t>(*value) : UINT64_MAX);
    } else {
      json.Decimal(field.json_key, *value);
    }
  }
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
