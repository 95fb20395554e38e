#include "agent/commands/check/check_report.h"

#include <rapidjson/prettywriter.h>
#include <rapidjson/stringbuffer.h>

#include <algorithm>
#include <iostream>

#include "absl/strings/str_format.h"
#include "agent/base/text.h"

namespace cristat::check {

void Report::Add(absl::string_view subject, const Finding& finding) {
  findings_.emplace_back(subject, finding);
  if (as_json_) return;
  constexpr const char* kVerdicts[] = {"ok", "skip", "warn", "FAIL"};
  std::cout << absl::StrFormat("%-5s %-12s %s\n", kVerdicts[static_cast<size_t>(finding.verdict)],
                               Printable(subject), Printable(finding.detail));
  if (!finding.advice.empty())
    std::cout << std::string(19, ' ') << Printable(finding.advice) << "\n";
  std::cout.flush();
}

bool Report::Finish(absl::string_view what, absl::string_view mode) const {
  const bool is_ready = std::ranges::none_of(findings_, [](const auto& entry) {
    return entry.second.verdict == Finding::Verdict::kFailure;
  });
  if (!as_json_) {
    std::cout << "\n" << what << (is_ready ? " is ready.\n" : " is not ready.\n") << std::flush;
    return is_ready;
  }
  rapidjson::StringBuffer text;
  rapidjson::PrettyWriter json(text);
  json.SetIndent(' ', 2);
  const auto write = [&](const char* key, absl::string_view value) {
    const std::string valid = ValidUtf8(value);
    json.Key(key);
    json.String(valid.data(), static_cast<unsigned>(valid.size()));
  };
  json.StartObject();
  json.Key("ready");
  json.Bool(is_ready);
  if (!mode.empty()) write("mode", mode);
  json.Key("checks");
  json.StartArray();
  for (const auto& [subject, finding] : findings_) {
    json.StartObject();
    write("subject", subject);
    write("verdict", kVerdictNames[static_cast<size_t>(finding.verdict)]);
    write("detail", finding.detail);
    if (!finding.advice.empty()) write("advice", finding.advice);
    json.EndObject();
  }
  json.EndArray();
  json.EndObject();
  std::cout << text.GetString() << '\n' << std::flush;
  return is_ready;
}

}  // namespace cristat::check
