#include "agent/model/moment.h"

#include <algorithm>
#include <span>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "agent/base/text.h"

namespace cristat {
namespace {

constexpr absl::string_view kSeparator("\0", 1);
constexpr Count Process::*kRankings[] = {&Process::nano_cores, &Process::write_rate,
                                         &Process::read_rate, &Process::output_rate};

}  // namespace

absl::string_view Entity::ParentKey() const {
  const size_t end = key.rfind(kSeparator.front());
  return absl::string_view(key).substr(0, end == std::string::npos ? 0 : end);
}

// The names may come from another process or a file, so they may hold any byte.
std::shared_ptr<const Entity> MakeEntity(Entity entity) {
  using enum Entity::Kind;
  for (std::string* text : {&entity.namespace_name, &entity.pod, &entity.name, &entity.id,
                            &entity.workload.kind, &entity.workload.name, &entity.qos_class,
                            &entity.display_name, &entity.node, &entity.status}) {
    *text = absl::StrReplaceAll(ValidUtf8(*text), {{kSeparator, "\uFFFD"}});
  }
  std::string& key = entity.key = "";
  if (entity.kind == kTotal) absl::StrAppend(&key, "=", entity.id);
  if (entity.kind == kNode && !entity.node.empty()) absl::StrAppend(&key, "@", entity.node);
  if (entity.kind >= kNamespace) absl::StrAppend(&key, "/", entity.namespace_name);
  if (entity.kind == kWorkload) {
    absl::StrAppend(&key, kSeparator, kSeparator, entity.workload.kind, "/", entity.name);
  }
  if (entity.kind >= kPod) absl::StrAppend(&key, kSeparator, entity.pod);
  if (entity.kind >= kContainer) {
    absl::StrAppend(&key, kSeparator, entity.kind == kContainer ? "c" : "v", entity.name);
  }
  return std::make_shared<const Entity>(std::move(entity));
}

std::shared_ptr<const Entity> WithStatus(Entity pod, std::string status) {
  pod.status = std::move(status);
  return MakeEntity(std::move(pod));
}

std::shared_ptr<const Entity> GroupOf(const Entity& pod, Entity::Kind kind) {
  Entity group{kind, pod.namespace_name, "", pod.namespace_name};
  if (kind == Entity::Kind::kWorkload) {
    group.workload = pod.workload;
    group.name = pod.workload.kind.empty() ? pod.name : pod.workload.name;
  }
  return MakeEntity(std::move(group));
}

void Row::CountSeconds(Figure figure, Histogram& histogram) const {
  if (stats) {
    histogram.Add(figure == Figure::kCpu ? stats->cpu : stats->working_set);
  } else if (const Value value = figures[figure]) {
    histogram.Add(*value / InfoOf(figure).unit);
  }
}

Spans Moment::Recorded() const {
  Spans recorded({time, end});
  recorded.Remove(holes);
  int64_t count = 0;
  for (const TimeRange range : recorded.ranges()) count += (range.until - range.since) / 1s + 1;
  return count <= seconds ? recorded : Spans();
}

std::string DescribeMissing(const MissingNodes& nodes) {
  constexpr size_t kMaxNamed = 10;
  std::map<absl::string_view, std::vector<absl::string_view>> by_cause;
  for (const auto& [name, cause] : nodes) by_cause[cause].push_back(name);
  std::string text;
  for (const auto& [cause, names] : by_cause) {
    const auto named = std::span(names).first(std::min(names.size(), kMaxNamed));
    const size_t more = names.size() - named.size();
    absl::StrAppend(&text, text.empty() ? "no answer from " : ", nor from ",
                    absl::StrJoin(named, ", "),
                    more > 0 ? absl::StrCat(" and ", more, " more") : "", " (", cause, ")");
  }
  return text;
}

const Process* Leader(const std::vector<Process>& processes, Count Process::*member) {
  const auto leader = std::ranges::max_element(processes, {}, member);
  return leader != processes.end() && (*leader).*member > 0U ? &*leader : nullptr;
}

Count Process::*FillingRate(const std::vector<Process>& processes) {
  const Process* on_disk = Leader(processes, &Process::write_rate);
  const Process* anywhere = Leader(processes, &Process::output_rate);
  // Nearly every container writes a few pages to a disk when it starts.
  constexpr uint64_t kHeavyWriting = 1 << 20;
  const uint64_t telling =
      std::min(kHeavyWriting, anywhere != nullptr ? *anywhere->output_rate / 10 : 0);
  return on_disk != nullptr && on_disk->write_rate >= telling ? &Process::write_rate
                                                              : &Process::output_rate;
}

void KeepLargest(std::vector<Process>& processes) {
  constexpr size_t kByMemory = 3;
  std::ranges::sort(processes, std::greater(), [](const Process& process) {
    return std::pair(process.resident_bytes, process.pid);
  });
  std::vector<const Process*> leaders;
  for (const auto member : kRankings) leaders.push_back(Leader(processes, member));
  std::vector<Process> kept;
  for (const Process& process : processes) {
    if (kept.size() < kByMemory || std::ranges::count(leaders, &process) > 0)
      kept.push_back(process);
  }
  processes = std::move(kept);
}

void MergeProcesses(const std::vector<Process>& more, std::vector<Process>& processes) {
  for (const Process& process : more) {
    const auto same = std::ranges::find_if(processes, [&](const Process& other) {
      return other.pid == process.pid && other.name == process.name;
    });
    if (same == processes.end()) {
      processes.push_back(process);
      continue;
    }
    same->resident_bytes = std::max(same->resident_bytes, process.resident_bytes);
    for (const auto member : kRankings)
      (*same).*member = std::max((*same).*member, process.*member);
  }
  KeepLargest(processes);
}

}  // namespace cristat
