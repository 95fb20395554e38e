#include "agent/history/why/inquiry.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "agent/base/text.h"
#include "agent/base/time/times.h"

namespace cristat::why {
namespace {

constexpr int kMaxReads = 16;

void NoteOnce(std::string sentence, Incident& incident) {
  if (std::ranges::count(incident.evidence, sentence) > 0) return;
  incident.evidence.push_back(std::move(sentence));
}

}  // namespace

bool IsPlainWord(absl::string_view text) { return ShellWord(text) == text && text[0] != '-'; }

SeriesSet Inquiry::Read(const Scope& scope, TimeRange range, Incident& incident) {
  range = range.Within(recorded_);
  if (!range.empty() && ++reads_ > kMaxReads) {
    NoteOnce("It was not looked into further; ask about it by its name.", incident);
    return {};
  }
  absl::StatusOr<SeriesSet> set = range.empty() ? SeriesSet() : ReadSeries(sources_, scope, range);
  if (set.ok() && !set->all.empty()) return *std::move(set);
  // An error's reason may name what the user may not see.
  NoteOnce(
      set.ok() ? "No figures of that time are kept." : "Some of the figures could not be read.",
      incident);
  return {};
}

SeriesSet Inquiry::ReadPod(const std::string& pod, const std::string& node, TimeRange range,
                           Incident& incident) {
  return Read({.namespace_name = incident.namespace_name, .pod = pod, .node = node}, range,
              incident);
}

SeriesSet Inquiry::ReadNode(TimeRange range, Incident& incident) {
  return Read({.node = incident.node, .is_whole_node = true}, range, incident);
}

std::string Inquiry::Command(const char* verb, const std::string& namespace_name,
                             const std::string& name, const std::string& flags) const {
  if (!IsPlainWord(namespace_name) || !IsPlainWord(name)) return "";
  return absl::StrCat(sources_.is_cluster() ? "kubectl cristat " : "cristat ", verb, " -n ",
                      namespace_name, " ", name, flags.empty() ? "" : " ", flags);
}

std::string Inquiry::CommandForPod(const Incident& incident, const char* verb,
                                   const std::string& flags) const {
  return Command(verb, incident.namespace_name, "pod/" + incident.pod, flags);
}

std::string Inquiry::CommandForWorkload(const Incident& incident, const char* verb,
                                        const std::string& flags) const {
  const Workload& workload = incident.workload;
  return Command(verb, incident.namespace_name,
                 absl::StrCat(absl::AsciiStrToLower(workload.kind), "/", workload.name), flags);
}

std::string Inquiry::Replay(const Incident& incident, WallTime time) const {
  return CommandForPod(incident, "top", "--at " + UtcText(time));
}

}  // namespace cristat::why
