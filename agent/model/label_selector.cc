#include "agent/model/label_selector.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "agent/base/text.h"

namespace cristat {

class LabelSelector::Parser {
 public:
  explicit Parser(absl::string_view text) : rest_(text) {}

  absl::StatusOr<LabelSelector> Parse() {
    LabelSelector selector;
    if (IsAtEnd()) return selector;
    do {
      absl::Status status = ParseRequirement(selector.requirements_.emplace_back());
      if (!status.ok()) return status;
    } while (Take(","));
    if (!IsAtEnd()) return Expected("a comma");
    return selector;
  }

 private:
  absl::Status ParseRequirement(Requirement& requirement) {
    const bool is_negated = Take("!");
    requirement.key = TakeWord();
    if (requirement.key.empty()) return Expected("a label's key");
    if (is_negated) {
      requirement.op = Requirement::kAbsent;
    } else if (const bool differs = Take("!="); differs || Take("==") || Take("=")) {
      requirement.op = differs ? Requirement::kNotIn : Requirement::kIn;
      requirement.values = {TakeWord()};
    } else if (const bool is_greater = Take(">"); is_greater || Take("<")) {
      requirement.op = is_greater ? Requirement::kGreater : Requirement::kLess;
      if (!absl::SimpleAtoi(TakeWord(), &requirement.bound)) return Expected("a whole number");
    } else if (const bool is_in = Take("in"); is_in || Take("notin")) {
      requirement.op = is_in ? Requirement::kIn : Requirement::kNotIn;
      if (!Take("(")) return Expected("an opening parenthesis");
      do {
        requirement.values.push_back(TakeWord());
      } while (Take(","));
      if (!Take(")")) return Expected("a closing parenthesis");
    }
    return absl::OkStatus();
  }

  bool IsAtEnd() { return (rest_ = absl::StripLeadingAsciiWhitespace(rest_)).empty(); }
  bool Take(absl::string_view token) { return !IsAtEnd() && absl::ConsumePrefix(&rest_, token); }

  std::string TakeWord() {
    if (IsAtEnd()) return "";
    const auto* end = std::ranges::find_if_not(rest_, [](char c) {
      return absl::ascii_isalnum(c) || c == '-' || c == '_' || c == '.' || c == '/';
    });
    std::string word(rest_.begin(), end);
    rest_.remove_prefix(word.size());
    return word;
  }

  absl::Status Expected(absl::string_view what) const {
    constexpr size_t kMaxQuoted = 32;
    const std::string rest = Printable(rest_.substr(0, kMaxQuoted));
    return absl::InvalidArgumentError(absl::StrCat(
        "expected ", what, rest.empty() ? " at the end" : absl::StrCat(" before \"", rest, "\"")));
  }

  absl::string_view rest_;
};

absl::StatusOr<LabelSelector> LabelSelector::Parse(absl::string_view text) {
  return Parser(text).Parse();
}

size_t LabelSelector::size() const {
  size_t size = 0;
  for (const Requirement& term : requirements_) size += std::max<size_t>(term.values.size(), 1);
  return size;
}

bool LabelSelector::operator==(const LabelSelector& other) const {
  return std::ranges::is_permutation(
      requirements_, other.requirements_, [](const Requirement& a, const Requirement& b) {
        return a.key == b.key && a.op == b.op && a.bound == b.bound &&
               std::ranges::is_permutation(a.values, b.values);
      });
}

bool LabelSelector::MatchesAnySuperset(const Labels& labels) const {
  return Matches(labels) && std::ranges::all_of(requirements_, [&](const Requirement& requirement) {
           return std::ranges::count(labels, requirement.key, &Labels::value_type::first) > 0;
         });
}

bool LabelSelector::Matches(const Labels& labels) const {
  return std::ranges::all_of(requirements_, [&](const Requirement& requirement) {
    const auto label = std::ranges::find(labels, requirement.key, &Labels::value_type::first);
    const bool exists = label != labels.end();
    const bool is_listed = exists && std::ranges::count(requirement.values, label->second) > 0;
    int64_t number = 0;
    const bool is_number = exists && absl::SimpleAtoi(label->second, &number);
    switch (requirement.op) {
      case Requirement::kExists:
        return exists;
      case Requirement::kAbsent:
        return !exists;
      case Requirement::kIn:
        return is_listed;
      case Requirement::kNotIn:
        return !is_listed;
      case Requirement::kGreater:
        return is_number && number > requirement.bound;
      case Requirement::kLess:
        return is_number && number < requirement.bound;
    }
    return false;
  });
}

}  // namespace cristat
