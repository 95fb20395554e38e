// The JSON and the CSV of `cristat history`, which are printed step by step.

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "agent/base/text.h"
#include "agent/base/time/times.h"
#include "agent/commands/history/history.h"
#include "agent/commands/table/report.h"

namespace cristat::history {
namespace {

// A spreadsheet runs a cell that begins like a formula, even within quotes.
std::string CsvCell(absl::string_view name) {
  std::string text = Printable(name);
  if (text.find_first_of("=+-@") == 0) text.insert(0, "'");
  if (text.find_first_of("\",;") == std::string::npos) return text;
  return absl::StrCat("\"", absl::StrReplaceAll(text, {{"\"", "\"\""}}), "\"");
}

// The header is printed before the names are known, so they share a cell.
std::string AppCell(const AppFigures& figures) {
  std::string text;
  for (const AppFigure& figure : figures) {
    if (!figure.value) continue;
    absl::StrAppendFormat(&text, "%s%s=%.15g", text.empty() ? "" : " ", figure.name, *figure.value);
  }
  return text;
}

void AppendCsv(const table::Item& item, const std::string& start, bool is_cluster,
               std::string& text) {
  constexpr const char* kKindNames[] = {"total", "node",      "namespace", "workload",
                                        "pod",   "container", "volume"};
  const Entity& entity = *item.row.entity;
  absl::StrAppend(&text, start, kKindNames[static_cast<size_t>(entity.kind)], ",",
                  CsvCell(entity.namespace_name), ",", CsvCell(entity.pod), ",",
                  CsvCell(entity.name));
  for (const FigureInfo& info : kFigures) {
    text += ',';
    if (const Value value = item.row.figures[info.figure])
      absl::StrAppendFormat(&text, "%.15g", *value);
  }
  absl::StrAppend(&text, ",", CsvCell(entity.workload.kind), ",", CsvCell(entity.workload.name));
  if (is_cluster) {
    absl::StrAppend(&text, ",", CsvCell(entity.node), item.row.is_partial ? ",true" : ",false");
  }
  absl::StrAppend(&text, ",", AppCell(item.row.app), "\n");
  for (const table::Item& child : item.children) AppendCsv(child, start, is_cluster, text);
  for (const table::Item& volume : item.volumes) AppendCsv(volume, start, is_cluster, text);
}

}  // namespace

absl::Status PrintHistoryJson(Recording& recording, const HistoryQuery& query, std::ostream& out) {
  return ForEachStep(recording, query, query.PrintedStep(), [&](const Moment& step) {
    return StatusOf(out << table::AsJson(table::Arrange(step, query.view), step, query.view));
  });
}

absl::Status PrintHistoryCsv(Recording& recording, const HistoryQuery& query, std::ostream& out) {
  std::string text = "time,seconds,kind,namespace,pod,name";
  for (const FigureInfo& info : kFigures) absl::StrAppend(&text, ",", info.name);
  text += ",workloadKind,workload";
  return ForEachStep(recording, query, query.PrintedStep(), [&](const Moment& step) {
    const std::string time = UtcText(step.time);
    if (!text.empty()) text += step.is_cluster ? ",node,partial,appMetrics\n" : ",appMetrics\n";
    for (const table::Item& item : ListedInHistory(step, query.view)) {
      AppendCsv(item, absl::StrCat(time, ",", step.seconds, ","), step.is_cluster, text);
    }
    return StatusOf(out << std::exchange(text, ""));
  });
}

}  // namespace cristat::history
