#include "agent/model/app_page.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "agent/model/app_metrics.h"

namespace cristat {
namespace {

constexpr size_t kMaxLineBytes = 64 << 10;

AppFamily::Type TypeNamed(absl::string_view word) {
  const auto is = [word](const char* type) { return absl::EqualsIgnoreCase(word, type); };
  if (is("counter")) return AppFamily::kCounter;
  if (is("histogram") || is("summary")) return AppFamily::kDistribution;
  return is("untyped") || is("unknown") ? AppFamily::kUntyped : AppFamily::kGauge;
}

absl::Status LineTooLong() { return absl::OutOfRangeError("has a line of over 64 KiB"); }

}  // namespace

AppPageParser::AppPageParser(const std::vector<std::string>& names) {
  wanted_.reserve(names.size());
  for (const std::string& name : names) wanted_.push_back({name});
}

absl::Status AppPageParser::Add(absl::string_view piece) {
  for (size_t end = 0; (end = piece.find('\n')) != piece.npos; piece.remove_prefix(end + 1)) {
    if (unfinished_.size() + end > kMaxLineBytes) return LineTooLong();
    if (!unfinished_.empty()) unfinished_.append(piece.data(), end);
    absl::Status status = AddLine(unfinished_.empty() ? piece.substr(0, end) : unfinished_);
    if (!status.ok()) return status;
    unfinished_.clear();
  }
  if (unfinished_.size() + piece.size() > kMaxLineBytes) return LineTooLong();
  absl::StrAppend(&unfinished_, piece);
  return absl::OkStatus();
}

AppFamily* AppPageParser::FamilyOf(absl::string_view line) {
  AppFamily* with_total = nullptr;
  for (Wanted& wanted : wanted_) {
    if (!absl::StartsWith(line, wanted.name)) continue;
    absl::string_view rest = line.substr(wanted.name.size());
    const bool has_suffix = absl::ConsumePrefix(&rest, "_total");
    if (!rest.empty() && IsMetricNameCharacter(rest.front())) continue;
    if (!has_suffix) return &wanted.exact;
    with_total = &wanted.with_total;
  }
  return with_total;
}

// Of the lines that are not wanted only the first is parsed, to tell this format from any other.
absl::Status AppPageParser::AddLine(absl::string_view line) {
  if (++lines_ == 1) absl::ConsumePrefix(&line, "\xEF\xBB\xBF");
  while (!line.empty() && absl::ascii_isspace(line.front())) line.remove_prefix(1);
  if (line.empty()) return absl::OkStatus();
  if (line.front() == '#') {
    AddComment(line.substr(1));
    return absl::OkStatus();
  }
  AppFamily* const family = FamilyOf(line);
  if (std::exchange(has_sample_, true) && (family == nullptr || family->is_too_large)) {
    return absl::OkStatus();
  }
  const std::optional<SampleLine> sample = ParseSampleLine(line);
  if (!sample) {
    return absl::InvalidArgumentError(
        absl::StrCat("is not in Prometheus's text format at line ", lines_));
  }
  if (family != nullptr) Keep(*sample, *family);
  return absl::OkStatus();
}

void AppPageParser::AddComment(absl::string_view line) {
  line = absl::StripAsciiWhitespace(line);
  has_end_marker_ |= line == "EOF";
  if (!absl::ConsumePrefix(&line, "TYPE")) return;
  line = absl::StripLeadingAsciiWhitespace(line);
  const absl::string_view family = LeadingMetricName(line);
  const auto type = [&] {
    return TypeNamed(absl::StripAsciiWhitespace(line.substr(family.size())));
  };
  for (Wanted& wanted : wanted_) {
    absl::string_view longer = family;
    if (absl::ConsumePrefix(&longer, wanted.name)) {
      if (longer.empty()) wanted.exact.type = type();
      if (longer == "_total") wanted.with_total.type = type();
      continue;
    }
    // OpenMetrics declares a counter without its suffix, and a histogram's parts all count up.
    absl::string_view suffix = wanted.name;
    if (!absl::ConsumePrefix(&suffix, family) || wanted.exact.type != AppFamily::kUntyped) continue;
    const bool is_part = suffix == "_count" || suffix == "_sum" || suffix == "_bucket";
    if (is_part ? type() == AppFamily::kDistribution
                : suffix == "_total" && type() == AppFamily::kCounter) {
      wanted.exact.type = AppFamily::kCounter;
    }
  }
}

void AppPageParser::Keep(const SampleLine& sample, AppFamily& family) {
  family.values.push_back(sample.value);
  family.labels.append(sample.labels.data(), sample.labels.size()).push_back('\n');
  label_bytes_ += sample.labels.size() + 1;
  ++series_;
  while (series_ > kMaxAppSeries || label_bytes_ > kMaxAppLabelBytes) DropLargestFamily();
}

void AppPageParser::DropLargestFamily() {
  const auto is_smaller = [this](const AppFamily* a, const AppFamily* b) {
    return series_ > kMaxAppSeries ? a->values.size() < b->values.size()
                                   : a->labels.size() < b->labels.size();
  };
  AppFamily* largest = &wanted_.front().exact;
  for (Wanted& wanted : wanted_) {
    largest = std::max({largest, &wanted.exact, &wanted.with_total}, is_smaller);
  }
  series_ -= largest->values.size();
  label_bytes_ -= largest->labels.size();
  *largest = {.is_too_large = true};
}

absl::StatusOr<std::vector<AppFamily>> AppPageParser::Finish(bool is_whole) {
  // The first digits of a counter would look like a restart.
  if (!is_whole && FamilyOf(absl::StripLeadingAsciiWhitespace(unfinished_)) != nullptr) {
    return absl::DataLossError(
        "may be cut off, since it has neither a length nor a last line break");
  }
  if (absl::Status status = AddLine(unfinished_); !status.ok()) return status;
  std::vector<AppFamily> families;
  families.reserve(wanted_.size());
  for (auto& [name, exact, with_total] : wanted_) {
    const auto is_like_counter = [](const AppFamily& family) {
      return family.type == AppFamily::kUntyped || family.type == AppFamily::kCounter;
    };
    const auto is_there = [](const AppFamily& family) {
      return !family.values.empty() || family.is_too_large;
    };
    const bool means_total = !is_there(exact) && is_like_counter(exact) &&
                             is_like_counter(with_total) &&
                             (is_there(with_total) || with_total.type == AppFamily::kCounter);
    AppFamily& family = families.emplace_back(std::move(means_total ? with_total : exact));
    if (family.type != AppFamily::kUntyped || family.values.empty()) continue;
    family.type = means_total || name.ends_with("_total") ? AppFamily::kCounter : AppFamily::kGauge;
  }
  return families;
}

}  // namespace cristat
