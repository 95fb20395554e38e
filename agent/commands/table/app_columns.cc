#include "agent/commands/table/app_columns.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "agent/base/units.h"

namespace cristat::table {

std::string AppColumn::Heading() const {
  absl::string_view stem = name;
  const bool is_rate = absl::ConsumeSuffix(&stem, "_per_second");
  return absl::AsciiStrToUpper(stem) + (is_rate ? "/s" : "");
}

std::string AppColumn::Text(const Row& row) const {
  const AppFigure* figure = FindAppFigure(row.app, name);
  return figure != nullptr && figure->value ? NumberText(*figure->value) : "-";
}

void AppColumnChooser::Add(const Row& row) {
  for (const AppFigure& figure : row.app) ++counts_[figure.name];
}

std::vector<AppColumn> AppColumnChooser::Choose() const {
  constexpr size_t kMaxAppColumns = 4;
  std::vector<AppColumn> columns;
  columns.reserve(counts_.size());
  for (const auto& [name, count] : counts_) columns.push_back({name});
  std::ranges::sort(columns, [this](const AppColumn& a, const AppColumn& b) {
    return std::tie(counts_.at(b.name), a.name) < std::tie(counts_.at(a.name), b.name);
  });
  columns.resize(std::min(columns.size(), kMaxAppColumns));
  return columns;
}

}  // namespace cristat::table
