#include "agent/node/views/copied_labels.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "agent/base/text.h"

namespace cristat {

absl::StatusOr<std::vector<CopiedLabel>> ParseCopiedLabels(const std::vector<std::string>& lists) {
  std::vector<CopiedLabel> copied;
  for (const absl::string_view item : ListItems(lists)) {
    CopiedLabel label{std::string{item}};
    label.name = "label_" + label.key;
    std::ranges::replace_if(
        label.name, [](char c) { return !absl::ascii_isalnum(c); }, '_');
    const auto same = std::ranges::find(copied, label.name, &CopiedLabel::name);
    if (same == copied.end()) {
      copied.push_back(std::move(label));
    } else if (same->key != label.key) {
      return absl::InvalidArgumentError(absl::StrCat("--pod-labels ", label.key, ": it and ",
                                                     same->key, " would both be ", label.name));
    }
  }
  return copied;
}

}  // namespace cristat
