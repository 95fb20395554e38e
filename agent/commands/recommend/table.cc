#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "agent/base/text.h"
#include "agent/base/time/times.h"
#include "agent/base/units.h"
#include "agent/commands/recommend/formats.h"
#include "agent/commands/table/report.h"

namespace cristat::recommend {
namespace {

using top::Cells;

// How to print one resource: `rough` for what was used, `exact` for requests and limits.
struct ResourceFormat {
  const char* resource;
  std::string (*rough)(double);
  std::string (*exact)(double);
};

constexpr ResourceFormat kCpuFormat{"cpu", CoresText, CpuQuantity};
constexpr ResourceFormat kMemoryFormat{"memory", BytesText, MemoryQuantity};

std::string Cell(Value value, std::string (*text)(double)) {
  return !value ? "?" : *value < 0 ? "-" + text(-*value) : text(*value);
}

std::string ChangeCell(const ResourceAdvice& advice, Value Amounts::*amount,
                       const ResourceFormat& format) {
  const Value today = advice.today.*amount;
  const bool is_known = advice.is_request_known || amount == &Amounts::limit;
  std::string before = today ? format.exact(*today) : is_known ? "none" : "?";
  const Amounts& advised = advice.advised ? *advice.advised : advice.today;
  const Value& wanted = advised.*amount;
  return wanted && wanted != today ? absl::StrCat(before, "->", format.exact(*wanted)) : before;
}

// Rounds down, so that too short a history never looks long enough.
std::string HistoryCell(Duration history) {
  constexpr Duration kHour = 1h;
  const Duration unit = history >= 10 * kHour ? kHour : history >= 10min ? 1min : 1s;
  return LengthText(history / unit * unit);
}

Cells RowFor(const ContainerAdvice& container, const ResourceAdvice& advice,
             const ResourceFormat& format, const std::string& held_back) {
  const auto use = [&](Value value) { return value ? format.rough(*value) : "-"; };
  const std::string no_patch = WhyNoPatch(container, advice);
  return {PathOf(container.key),
          absl::StrCat(container.pods),
          HistoryCell(container.history),
          format.resource,
          use(advice.median),
          use(advice.p95),
          use(advice.peak),
          use(advice.start_up_peak),
          held_back,
          ChangeCell(advice, &Amounts::request, format),
          ChangeCell(advice, &Amounts::limit, format),
          advice.advised ? Cell(advice.freed, format.rough) : "-",
          PrintableAscii(no_patch.empty() ? advice.reason
                                          : absl::StrCat(advice.reason, "; no patch: ", no_patch))};
}

std::string ThrottledCell(Value ratio) {
  return !ratio ? "-" : *ratio > 0 && *ratio < 0.01 ? "<1%" : PercentText(*ratio);
}

}  // namespace

std::string PathOf(const ProfileKey& key) {
  return top::AsWord(absl::StrCat(key.namespace_name, "/", absl::AsciiStrToLower(key.kind), "/",
                                  key.workload, "/", key.container));
}

std::string NoteOfMissingNodes(const Report& report) {
  if (report.missing_nodes.empty()) return "";
  return absl::StrCat("# There was ", PrintableAscii(DescribeMissing(report.missing_nodes)), ".\n");
}

std::string NotesOn(const ContainerAdvice& container, bool is_for_patch) {
  const std::string path = PathOf(container.key);
  if (!container.cpu.advised) return absl::StrCat("# ", path, ": ", container.cpu.reason, "\n");
  std::string notes;
  for (const objects::Resource resource : objects::kResources) {
    const ResourceAdvice& advice = container.Of(resource);
    if (!advice.Changes()) continue;
    const ResourceFormat& format = resource == objects::Resource::kCpu ? kCpuFormat : kMemoryFormat;
    const std::string why = is_for_patch ? WhyNoPatch(container, advice) : advice.obstacle;
    absl::StrAppend(&notes, "# ", path, ": ", format.resource, " request ",
                    ChangeCell(advice, &Amounts::request, format), ", limit ",
                    ChangeCell(advice, &Amounts::limit, format),
                    why.empty() ? "" : "; left out: ", PrintableAscii(why), "\n");
  }
  return notes;
}

std::string AsTable(const Report& report) {
  std::vector<Cells> rows = {{"NAME", "PODS", "HISTORY", "OF", "P50", "P95", "PEAK", "START-UP",
                              "THROT/OOM", "REQUEST", "LIMIT", "FREES", "WHY"}};
  for (const ContainerAdvice& container : report.containers) {
    rows.push_back(
        RowFor(container, container.cpu, kCpuFormat, ThrottledCell(container.throttled_ratio)));
    rows.push_back(
        RowFor(container, container.memory, kMemoryFormat, absl::StrCat(container.oom_kills)));
  }
  std::vector<Cells> totals = {{"NAMESPACE", "CONTAINERS", "ADVISED", "FREES-CPU", "FREES-MEMORY"}};
  for (const auto& [name, total] : report.namespaces) {
    const bool has_advice = total.advised_containers > 0;
    totals.push_back({top::AsWord(name), absl::StrCat(total.containers),
                      absl::StrCat(total.advised_containers),
                      has_advice ? Cell(total.freed_cores, CoresText) : "-",
                      has_advice ? Cell(total.freed_bytes, BytesText) : "-"});
  }
  return absl::StrCat(TimeText(report.range.since), " to ", TimeWithZoneText(report.range.until),
                      "; the use is that of single seconds\n",
                      top::Tabulate(rows, rows.front().size() - 2), "\n",
                      top::Tabulate(totals, totals.front().size()));
}

}  // namespace cristat::recommend
