#include "agent/model/app_series.h"

#include <algorithm>
#include <deque>

#include "absl/container/flat_hash_map.h"
#include "absl/hash/hash.h"
#include "absl/strings/str_cat.h"
#include "agent/base/prometheus_reader.h"

namespace cristat {
namespace {

// Some clients write a series' labels in another order each time. An empty label is none.
std::optional<std::string> SeriesOfLabels(absl::string_view line) {
  std::optional<LabelViews> labels = ParseLabels(line);
  if (!labels) return std::nullopt;
  std::ranges::sort(*labels);
  std::string series;
  series.reserve(line.size());
  for (const auto& [name, value] : *labels) {
    if (!value.empty()) absl::StrAppend(&series, name, "=", value, "\n");
  }
  return series;
}

}  // namespace

bool AppSeries::Read(absl::string_view labels) {
  const size_t hash = absl::HashOf(labels);
  if (hash_ == hash) return true;
  hash_.reset();
  indexes_.clear();
  absl::flat_hash_map<absl::string_view, uint32_t> known(list_->size());
  for (const std::string& series : *list_) known.emplace(series, known.size());
  std::deque<std::string> added;
  for (size_t end = 0; (end = labels.find('\n')) != labels.npos; labels.remove_prefix(end + 1)) {
    std::optional<std::string> series = SeriesOfLabels(labels.substr(0, end));
    if (!series) return false;
    auto entry = known.find(*series);
    if (entry == known.end()) {
      entry = known.emplace(added.emplace_back(*std::move(series)), known.size()).first;
    }
    indexes_.push_back(entry->second);
  }
  if (!added.empty()) {
    auto longer = std::make_shared<std::vector<std::string>>(*list_);
    longer->insert(longer->end(), added.begin(), added.end());
    list_ = std::move(longer);
  }
  hash_ = hash;
  return true;
}

}  // namespace cristat
