#include "agent/commands/table/report.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "agent/base/text.h"
#include "agent/base/time/times.h"
#include "agent/commands/table/app_columns.h"
#include "agent/history/json/members.h"

namespace cristat::table {
namespace {

size_t WidthOf(const std::string& text) {
  return std::ranges::count_if(text, [](char c) { return (c & 0xC0) != 0x80; });
}

void AddRows(const Item& item, std::span<const Column> columns, bool has_node_column,
             std::span<const AppColumn> app_columns, std::vector<Cells>& rows) {
  Cells& cells = rows.emplace_back();
  cells.push_back(AsWord(item.path.empty() ? item.row.entity->name : item.path));
  for (const Column& column : columns) cells.push_back(column.Text(item.row));
  const std::string& node = item.row.entity->node;
  if (has_node_column) cells.push_back(node.empty() ? "-" : AsWord(node));
  for (const AppColumn& column : app_columns) cells.push_back(column.Text(item.row));
  if (item.row.is_partial) cells.emplace_back(kPartialCell);
  for (const Item& child : item.children)
    AddRows(child, columns, has_node_column, app_columns, rows);
}

void WriteItems(const std::vector<Item>& items, JsonWriter& json) {
  for (const Item& item : items) {
    json.Object("", [&] {
      history::WriteRow(item.row, json);
      if (!item.children.empty())
        json.Array("containers", [&] { WriteItems(item.children, json); });
      if (!item.volumes.empty()) json.Array("volumes", [&] { WriteItems(item.volumes, json); });
    });
  }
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

std::string AsTable(const Item& node) {
  std::vector<Cells> rows = {{"NAME"}};
  const std::span<const Column> columns =
      TopColumns(node.children.empty() ? Entity::Kind::kPod : node.children[0].row.entity->kind);
  for (const Column& column : columns) rows.front().emplace_back(column.heading);
  const bool has_node_column = std::ranges::any_of(node.children, [](const Item& item) {
    return item.row.entity->kind == Entity::Kind::kPod && !item.row.entity->node.empty();
  });
  if (has_node_column) rows.front().emplace_back("NODE");
  AppColumnChooser chooser;
  for (const Item& item : node.children) chooser.Add(item.row);
  const std::vector<AppColumn> app_columns = chooser.Choose();
  for (const AppColumn& column : app_columns) rows.front().push_back(column.Heading());
  AddRows(node, columns, has_node_column, app_columns, rows);
  const auto is_marked = [&](const Cells& cells) { return cells.size() > rows.front().size(); };
  if (std::ranges::any_of(rows, is_marked)) rows.front().emplace_back(kCoverageHeading);
  return Tabulate(rows, columns.size());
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
      json.Object(moment.is_cluster ? "total" : "node", [&] { history::WriteRow(node.row, json); });
    }
    json.Array(list, [&] { WriteItems(node.children, json); });
    history::WriteMissingNodes(moment.missing_nodes, json);
    history::WriteGaps(moment.gaps, json);
  });
}

std::string AsJson(const Event& event) {
  return JsonLine([&](JsonWriter& json) { history::WriteEvent(event, json); });
}

std::string AsText(const Event& event) {
  return absl::StrFormat("%s  %-10s  %s: %s\n", TimeWithZoneText(event.time),
                         AsWord(event.kind.name()),
                         !event.pod.empty()   ? AsWord(event.Path())
                         : event.node.empty() ? "the node"
                                              : "node/" + AsWord(event.node),
                         PrintableAscii(event.Text()));
}

}  // namespace cristat::table
