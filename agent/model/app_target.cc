#include "agent/model/app_target.h"

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "agent/base/text.h"
#include "agent/model/app_metrics.h"
#include "agent/model/usage.h"

namespace cristat {
namespace {

constexpr size_t kMaxAnnotationBytes = 2048;

absl::Status BadAnnotation(absl::string_view key, absl::string_view fault) {
  return absl::InvalidArgumentError(absl::StrCat("its annotation ", key, " ", fault));
}

bool IsBuiltIn(absl::string_view name) {
  return name == kCpuMetric.name || name == kMemoryMetric.name || name == kNamespaceCpuMetric ||
         std::ranges::count(kPodMetrics, name, &PodMetric::name) > 0;
}

absl::StatusOr<std::vector<std::string>> ParseAppNames(absl::string_view list) {
  const auto bad = [](const auto&... fault) {
    return BadAnnotation(kAppMetricsAnnotation, absl::StrCat(fault...));
  };
  const std::set<std::string> names =
      absl::StrSplit(list, absl::ByAnyChar(", \t\r\n"), absl::SkipEmpty());
  if (names.empty() || names.size() > kMaxAppMetrics || list.size() > kMaxAnnotationBytes) {
    return bad("must name from 1 to ", kMaxAppMetrics, " metrics, in at most 2 KiB");
  }
  for (const std::string& name : names) {
    if (!IsAppMetricName(name)) {
      return bad("has ", PrintableAscii(name.substr(0, 64)),
                 ", which is no metric's name; it takes names with commas between them");
    }
    const std::string served = LikelyServedName(name);
    if (IsBuiltIn(served) || (served != name && names.contains(served))) {
      return bad("has ", name, ", but the name ", served, " is taken");
    }
  }
  return std::vector(names.begin(), names.end());
}

}  // namespace

AppAnnotations AppAnnotations::Read(absl::FunctionRef<std::string(const char*)> value_of) {
  // Keeps just enough of a long one for Parse to refuse it.
  const auto read = [&](const char* key) {
    return std::string{
        absl::StripAsciiWhitespace(value_of(key)).substr(0, kMaxAnnotationBytes + 1)};
  };
  std::string metrics = read(kAppMetricsAnnotation);
  if (metrics.empty()) return {};
  return {std::move(metrics), read("prometheus.io/port"), read("prometheus.io/path"),
          read("prometheus.io/scheme")};
}

absl::StatusOr<AppTarget> AppTarget::Parse(const AppAnnotations& annotations,
                                           bool uses_host_network) {
  if (uses_host_network) {
    return absl::InvalidArgumentError("it is on the host's network, where cristat reads no page");
  }
  absl::StatusOr<std::vector<std::string>> names = ParseAppNames(annotations.metrics);
  if (!names.ok()) return names.status();
  uint32_t port = 0;
  if (!absl::SimpleAtoi(annotations.port, &port) || port == 0 || port > UINT16_MAX) {
    return BadAnnotation("prometheus.io/port", annotations.port.empty()
                                                   ? "is missing"
                                                   : "must be a number from 1 to 65535");
  }
  if (!annotations.scheme.empty() && !absl::EqualsIgnoreCase(annotations.scheme, "http")) {
    return BadAnnotation("prometheus.io/scheme", "must be http, since cristat reads no other");
  }
  const std::string& path = annotations.path;
  if (!std::ranges::all_of(path, absl::ascii_isgraph) || path.size() > kMaxAnnotationBytes ||
      absl::StrContains(path.substr(0, path.find('?')), "://")) {
    return BadAnnotation("prometheus.io/path", "must be a path, such as /metrics");
  }
  return AppTarget{*std::move(names), static_cast<uint16_t>(port),
                   path.empty()            ? "/metrics"
                   : path.starts_with('/') ? path
                                           : "/" + path};
}

}  // namespace cristat
