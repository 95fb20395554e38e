#include "agent/commands/why/text.h"

#include "absl/strings/str_cat.h"
#include "agent/base/text.h"
#include "agent/base/time/times.h"
#include "agent/commands/table/fitting.h"
#include "agent/history/gap_text.h"

namespace cristat {
namespace {

using kube::Elements;
using kube::Json;
using kube::Member;

// Lists no more than this, since -o json has all.
constexpr size_t kMaxProblemsShown = 12;
constexpr size_t kMaxRemarksShown = 5;

std::string Field(const Json& object, const char* key) { return kube::Text(Member(object, key)); }

TimeRange RangeIn(const Json& object) {
  return {kube::Timestamp(Member(object, "since")), kube::Timestamp(Member(object, "until"))};
}

std::string Paragraph(const std::string& text, size_t indent) {
  constexpr size_t kWidestParagraph = 100;
  return table::Wrapped(PrintableAscii(text), indent,
                        std::min(table::OutputWidth().value_or(80), kWidestParagraph));
}

std::string RangeText(TimeRange range) {
  const std::string first = TimeText(range.since);
  const std::string last = TimeWithZoneText(range.until);
  if (range.since == range.until) return "at " + last;
  constexpr size_t kDateBytes = 11;
  const bool is_one_day = last.starts_with(first.substr(0, kDateBytes));
  return absl::StrCat("from ", first, " to ", last.substr(is_one_day ? kDateBytes : 0));
}

std::string FindingText(const Json& finding, const std::string& source_flags) {
  const std::string root = Field(finding, "rootCause");
  std::string text =
      PrintableAscii(absl::StrCat(Field(finding, "subject"), ": ", Field(finding, "cause"),
                                  root.empty() ? "" : " (" + root + ")"));
  absl::StrAppend(&text, "\n", Paragraph("When: " + RangeText(RangeIn(finding)), 2),
                  Paragraph(Field(finding, "summary"), 2));
  for (const Json& sentence : Elements(Member(finding, "evidence"))) {
    text += Paragraph(kube::Text(sentence), 2);
  }
  const std::string advice = Field(finding, "advice");
  const std::string command = Field(finding, "command");
  if (!advice.empty() || !command.empty()) text += Paragraph("Next: " + advice, 2);
  // A command stays on one line, so that it can be pasted.
  if (command.empty()) return text;
  const bool takes_flags =
      !command.starts_with("kubectl logs") || !source_flags.starts_with(" --record-dir");
  return absl::StrCat(text, "    ", Printable(command + (takes_flags ? source_flags : "")), "\n");
}

std::string VerdictText(const Json& diagnosis, const std::string& subject, size_t problems,
                        const Extent& extent) {
  const std::string verdict = Field(diagnosis, "verdict");
  const std::string when = RangeText(RangeIn(diagnosis));
  if (verdict == "problems") {
    return absl::StrCat(problems, problems == 1 ? " problem" : " problems", " with ", subject, ", ",
                        when, ".");
  }
  if (verdict == "healthy")
    return absl::StrCat("Nothing was wrong with ", subject, ", ", when, ".");
  if (verdict == "absent") return absl::StrCat("No pod ran for ", subject, ", ", when, ".");
  if (verdict == "partial") {
    return absl::StrCat("What is known of ", subject, ", ", when,
                        ", shows nothing wrong. But a part of that time is not covered.");
  }
  const bool has_gaps = !Elements(Member(diagnosis, "gaps")).Empty();
  return absl::StrCat("The time ", when, " is not covered for ", subject,
                      has_gaps ? "" : "; " + Describe(extent), ".");
}

std::vector<Gap> GapsIn(const Json& diagnosis) {
  std::vector<Gap> gaps;
  for (const Json& gap : Elements(Member(diagnosis, "gaps"))) {
    gaps.push_back({RangeIn(gap),
                    Field(gap, "node"),
                    Field(gap, "message"),
                    Field(gap, "namespace"),
                    {Field(gap, "workloadKind"), Field(gap, "workload")},
                    Field(gap, "pod")});
  }
  return gaps;
}

}  // namespace

std::string DiagnosisText(const Json& diagnosis, const std::string& subject, const Extent& extent,
                          const std::string& source_flags) {
  std::string findings;
  size_t problems = 0;
  size_t remarks = 0;
  size_t left_out = 0;
  for (const Json& finding : Elements(Member(diagnosis, "findings"))) {
    const bool is_shown = Field(finding, "type") == "Warning" ? ++problems <= kMaxProblemsShown
                                                              : ++remarks <= kMaxRemarksShown;
    if (is_shown) absl::StrAppend(&findings, "\n", FindingText(finding, source_flags));
    left_out += is_shown ? 0 : 1;
  }
  std::string text = Paragraph(VerdictText(diagnosis, subject, problems, extent), 0);
  for (const Json& note : Elements(Member(diagnosis, "notes")))
    text += Paragraph(kube::Text(note), 0);
  for (const std::string& line : history::DescribeGaps(GapsIn(diagnosis))) {
    text += Paragraph(absl::StrCat("There is ", line, "."), 0);
  }
  text += findings;
  if (left_out > 0)
    absl::StrAppend(&text, "\n", left_out, " more are left out, and -o json has all.\n");
  return text;
}

}  // namespace cristat
