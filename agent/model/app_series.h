#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace cristat {

// Gives each series of one metric an index, which it keeps from one page to the next. Most pages
// have the very labels of the one before, and those are then not parsed at all.
class AppSeries {
 public:
  using List = std::shared_ptr<const std::vector<std::string>>;

  // Takes AppFamily::labels, and adds the series that are new. Returns false if one is malformed.
  bool Read(absl::string_view labels);

  // Drops the series for which `goes` is true, and their entries in `values`.
  template <typename Value>
  void Remove(const std::vector<bool>& goes, std::vector<Value>& values) {
    std::vector<std::string> kept;
    std::vector<Value> kept_values;
    for (size_t i = 0; i < goes.size(); ++i) {
      if (goes[i]) continue;
      kept.push_back((*list_)[i]);
      kept_values.push_back(std::move(values[i]));
    }
    values = std::move(kept_values);
    list_ = std::make_shared<const std::vector<std::string>>(std::move(kept));
    hash_.reset();
  }

  // In the form of LabelsOfSeries. It is replaced only when a series comes or goes.
  const List& list() const { return list_; }

  // The index of each line that was read last. Two lines may have the same.
  const std::vector<uint32_t>& indexes() const { return indexes_; }

 private:
  List list_ = std::make_shared<const std::vector<std::string>>();
  std::vector<uint32_t> indexes_;
  std::optional<size_t> hash_;  // Of the labels that `indexes_` are for.
};

}  // namespace cristat
