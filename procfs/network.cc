#include "procfs/network.h"

#include "absl/strings/ascii.h"
#include "procfs/parse.h"

namespace cristat::procfs {
namespace {

// Each direction has eight columns, of which only the first four are used.
std::optional<Traffic> TakeTraffic(absl::string_view& columns) {
  const auto counts = TakeCounts<8>(columns);
  if (!counts) return std::nullopt;
  return Traffic{(*counts)[0], (*counts)[1], (*counts)[2], (*counts)[3]};
}

}  // namespace

void ParseInterfaces(absl::string_view text, absl::FunctionRef<void(const Interface&)> visit) {
  for (const absl::string_view line : Lines(text)) {
    // A name may hold a colon, and no blank need follow it: "bond0:1:12345 20 ...".
    const size_t colon = line.rfind(':');
    if (colon == absl::string_view::npos) continue;
    const absl::string_view name = absl::StripAsciiWhitespace(line.substr(0, colon));
    absl::string_view columns = line.substr(colon + 1);
    const auto received = TakeTraffic(columns);
    const auto sent = TakeTraffic(columns);
    if (!name.empty() && received && sent) visit({std::string{name}, *received, *sent});
  }
}

// The columns start with Iface, Destination, Gateway, Flags, RefCnt, Use, Metric and Mask.
std::optional<std::string> ParseDefaultRoute(absl::string_view text) {
  std::optional<std::string> best;
  uint64_t best_metric = kUnlimited;
  for (absl::string_view line : Lines(text)) {
    const absl::string_view name = TakeWord(line);
    const absl::string_view destination = TakeWord(line);
    SkipWords(line, 4);
    const Count metric = TakeCount(line);
    const bool is_default = destination == "00000000" && TakeWord(line) == "00000000";
    if (is_default && name != "*" && metric && *metric < best_metric) {
      best = std::string{name};
      best_metric = *metric;
    }
  }
  return best;
}

// The columns are destination, prefix, source, prefix, next hop, metric, references, use, flags and
// interface.
std::optional<std::string> ParseDefaultIpv6Route(absl::string_view text) {
  std::optional<std::string> best;
  absl::string_view best_metric;  // Always eight hexadecimal digits, so it sorts as text.
  for (absl::string_view line : Lines(text)) {
    SkipWords(line, 1);
    const bool is_default = TakeWord(line) == "00";
    SkipWords(line, 3);
    const absl::string_view metric = TakeWord(line);
    SkipWords(line, 3);
    const absl::string_view name = TakeWord(line);
    // The kernel's own "unreachable" default route is on lo.
    if (is_default && !name.empty() && name != "lo" && (!best || metric < best_metric)) {
      best = std::string{name};
      best_metric = metric;
    }
  }
  return best;
}

}  // namespace cristat::procfs
