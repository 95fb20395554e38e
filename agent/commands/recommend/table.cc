#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "agent/base/text.h"
#include "agent/base/time/times.h"
#include "agent/base/units.h"
#include "agent/commands/recommend/formats.h"
#include "agent/commands/table/fitting.h"
#include "agent/commands/table/report.h"
#include "agent/history/gap_text.h"

namespace cristat::recommend {
namespace {

using objects::Resource;
using table::Cells;

constexpr const char* kPartialNote = "; its past is partial";

std::string Cell(Value value, std::string (*text)(double)) {
  return !value ? "?" : *value < 0 ? "-" + text(-*value) : text(*value);
}

// Rounds down, so that too short a history never looks long enough.
std::string HistoryCell(Duration history) {
  constexpr Duration kHour = 1h;
  const Duration unit = history >= 10 * kHour ? kHour : history >= 10min ? 1min : 1s;
  return DurationText(history / unit * unit);
}

std::string ThrottledCell(Value ratio) {
  return !ratio ? "-" : *ratio > 0 && *ratio < 0.01 ? "<1%" : PercentText(*ratio);
}

Cells RowFor(const advice::ContainerAdvice& container, Resource resource) {
  const advice::ResourceAdvice& item = container.Of(resource);
  const bool is_cpu = resource == Resource::kCpu;
  const auto rounded = is_cpu ? CoresText : BytesText;
  const auto use = [&](Value value) { return value ? rounded(*value) : "-"; };
  const std::string no_patch = advice::WhyNoPatch(container, item);
  return {PathOf(container.key),
          absl::StrCat(container.pods),
          HistoryCell(container.history),
          NameOf(resource),
          use(item.median),
          use(item.p95),
          use(item.peak),
          use(item.start_up_peak),
          is_cpu ? ThrottledCell(container.throttled_ratio) : absl::StrCat(container.oom_kills),
          advice::ChangeText(item, &advice::Amounts::request, resource),
          advice::ChangeText(item, &advice::Amounts::limit, resource),
          item.advised ? Cell(item.freed, rounded) : "-",
          PrintableAscii(absl::StrCat(item.reason, container.is_partial ? kPartialNote : "",
                                      no_patch.empty() ? "" : "; no patch: ", no_patch))};
}

// `rows` are those of the wide table: the headings, and then two for each container.
std::string FittedRows(const std::vector<Cells>& rows, size_t width) {
  enum : uint8_t {
    kName,
    kPods,
    kHistory,
    kOf,
    kP50,
    kP95,
    kPeak,
    kStartUp,
    kLimits,
    kRequest,
    kLimit,
    kFrees,
    kWhy
  };
  std::vector<size_t> all;
  for (const Cells& row : rows) table::FitColumns(row, all);
  const std::vector<size_t> kept = table::ColumnsThatFit(
      all, {kOf, kRequest, kLimit, kPeak, kLimits, kP95, kFrees, kP50, kStartUp}, width);
  std::vector<size_t> widths;
  widths.reserve(kept.size());
  for (const size_t column : kept) widths.push_back(all[column]);
  const auto line = [&](const Cells& row) {
    Cells cells;
    for (const size_t column : kept) cells.push_back(row[column]);
    return "  " + table::TableLine(cells, widths, cells.size());
  };
  std::string text = line(rows.front());
  for (size_t i = 1; i < rows.size(); ++i) {
    const Cells& row = rows[i];
    if (i % 2 == 1) {
      text += table::Wrapped(
          absl::StrCat(row[kName], ": ", row[kPods], row[kPods] == "1" ? " pod, " : " pods, ",
                       row[kHistory], " of history"),
          0, width);
    }
    text += line(row);
    if (i % 2 == 0 || row[kWhy] != rows[i + 1][kWhy]) text += table::Wrapped(row[kWhy], 4, width);
  }
  return text;
}

}  // namespace

std::string PathOf(const ProfileKey& key) {
  return table::AsWord(absl::StrCat(key.namespace_name, "/", absl::AsciiStrToLower(key.kind), "/",
                                    key.workload, "/", key.container));
}

std::string NotesOnGaps(const advice::Report& report) {
  std::string notes;
  for (const std::string& line : history::DescribeGaps(report.gaps)) {
    absl::StrAppend(&notes, "# Partial: ", PrintableAscii(line), ".\n");
  }
  return notes;
}

std::string NotesOn(const advice::ContainerAdvice& container, bool is_for_patch) {
  const std::string path = PathOf(container.key);
  if (!container.cpu.advised) return absl::StrCat("# ", path, ": ", container.cpu.reason, "\n");
  std::string notes;
  for (const Resource resource : objects::kResources) {
    const advice::ResourceAdvice& item = container.Of(resource);
    if (!item.Changes()) continue;
    const std::string why = is_for_patch ? advice::WhyNoPatch(container, item) : item.obstacle;
    absl::StrAppend(&notes, "# ", path, ": ", NameOf(resource), " request ",
                    advice::ChangeText(item, &advice::Amounts::request, resource), ", limit ",
                    advice::ChangeText(item, &advice::Amounts::limit, resource),
                    container.is_partial ? kPartialNote : "",
                    why.empty() ? "" : "; left out: ", PrintableAscii(why), "\n");
  }
  return notes;
}

std::string AsTable(const advice::Report& report, std::optional<size_t> width) {
  std::vector<Cells> rows = {{"NAME", "PODS", "HISTORY", "OF", "P50", "P95", "PEAK", "START-UP",
                              "THROT/OOM", "REQUEST", "LIMIT", "FREES", "WHY"}};
  for (const advice::ContainerAdvice& container : report.containers) {
    for (const Resource resource : objects::kResources) rows.push_back(RowFor(container, resource));
  }
  std::vector<Cells> totals = {{"NAMESPACE", "CONTAINERS", "ADVISED", "FREES-CPU", "FREES-MEMORY"}};
  for (const auto& [name, total] : report.namespaces) {
    const bool has_advice = total.advised_containers > 0;
    totals.push_back({table::AsWord(name), absl::StrCat(total.containers),
                      absl::StrCat(total.advised_containers),
                      has_advice ? Cell(total.freed_cores, CoresText) : "-",
                      has_advice ? Cell(total.freed_bytes, BytesText) : "-"});
    if (total.is_partial) totals.back().emplace_back(table::kPartialCell);
  }
  const size_t last_number = totals.front().size() - 1;
  const auto is_partial = [](const auto& entry) { return entry.second.is_partial; };
  if (std::ranges::any_of(report.namespaces, is_partial))
    totals.front().emplace_back(table::kCoverageHeading);
  std::string title =
      absl::StrCat(TimeText(report.range.since), " to ", TimeWithZoneText(report.range.until),
                   "; the use is that of single seconds\n");
  std::string lines = table::Tabulate(rows, rows.front().size() - 2);
  const std::vector<absl::string_view> each = absl::StrSplit(lines, '\n');
  if (width && std::ranges::max(each, {}, &absl::string_view::size).size() > *width) {
    title.pop_back();
    title = table::Wrapped(title + "; -o wide has more columns", 0, *width);
    lines = FittedRows(rows, *width);
  }
  return absl::StrCat(title, lines, "\n", table::Tabulate(totals, last_number));
}

}  // namespace cristat::recommend
