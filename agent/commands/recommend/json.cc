#include "agent/base/json_writer.h"
#include "agent/commands/recommend/formats.h"
#include "agent/commands/table/report.h"
#include "agent/history/json/advice_members.h"
#include "agent/history/json/members.h"

namespace cristat::recommend {
namespace {

using history::WriteAmount;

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
        json.Object("", [&] { history::WriteAdvice(container, json); });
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
