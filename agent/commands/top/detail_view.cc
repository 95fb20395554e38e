#include "agent/commands/top/detail_view.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "agent/base/text.h"
#include "agent/base/time/times.h"
#include "agent/base/units.h"
#include "agent/commands/table/arrange.h"
#include "agent/commands/table/chart.h"
#include "agent/history/group_totals.h"

namespace cristat::top {
namespace {

using enum Figure;
using Kind = Entity::Kind;

constexpr size_t kLabelWidth = 22;
constexpr size_t kMaxEvents = 5;
constexpr size_t kMaxProcesses = 5;

struct Plot {
  const char* title;
  Figure figure;
  std::optional<Figure> limit;  // The top of the scale. Such a plot is taller, if there is room.
};

constexpr Plot kPlots[] = {
    {"CPU", kCpu, kCpuLimit}, {"throttled", kThrottled},  {"memory", kWorkingSet, kMemoryLimit},
    {"read/s", kReadRate},    {"write/s", kWriteRate},    {"rx/s", kReceiveRate},
    {"tx/s", kSendRate},      {"CPU wait", kCpuPressure}, {"mem wait", kMemoryPressure},
    {"I/O wait", kIoPressure}};

// A container's entity does not name its workload, so it is within none.
bool IsWithin(const Entity& inner, const Entity& outer) {
  if (outer.kind <= Kind::kNode) return outer.node.empty() || outer.node == inner.node;
  return inner.key == outer.key || inner.ParentKey() == outer.key ||
         (outer.kind == Kind::kNamespace && inner.namespace_name == outer.namespace_name);
}

bool MayHide(const Gap& gap, const Entity& entity) {
  const auto agree = [](const std::string& a, const std::string& b) {
    return a.empty() || b.empty() || a == b;
  };
  return agree(gap.node, entity.node) && agree(gap.namespace_name, entity.namespace_name) &&
         agree(gap.workload.name, entity.workload.name) && agree(gap.pod, entity.pod);
}

Style StyleOf(const Event& event) {
  return event.kind == EventKind::kOomKill ? Style::kAlarm
         : event.is_warning                ? Style::kWarning
                                           : Style::kFaint;
}

std::string CountText(Count value, std::string (*text)(double), double unit = 1) {
  return value ? text(static_cast<double>(*value) * unit) : "-";
}

// Returns the time that a chart covers: the fewest whole seconds per bar that show all of `past`.
Duration ChartSpan(Duration past, size_t bars) {
  const Duration shortest = std::chrono::seconds(bars);
  if (shortest == 0s) return 0s;
  return std::min((past + shortest - 1ns) / shortest, Timeline::kSpan / shortest) * shortest;
}

class Detail {
 public:
  Detail(const Player& player, const Entity& entity, Page& page)
      : player_(player),
        entity_(entity),
        page_(page),
        moment_(history::WithGroups(player.moment())),
        bars_(std::min<size_t>(page.size().width - std::min(page.size().width, kLabelWidth),
                               Timeline::kSpan / 1s)),
        span_(ChartSpan(player.timeline().SpanOf(entity.key), bars_)) {}

  void Draw() {
    Page lists(page_.size());
    DrawAppMetrics(lists);
    DrawEvents(lists);
    DrawProcesses(lists);
    DrawVolumes(lists);
    const size_t listed = lists.size().height - lists.room();
    DrawHeading();
    const size_t needed = std::size(kPlots) + 2 + listed;
    const size_t tall =
        1 + std::min<size_t>((page_.room() - std::min(page_.room(), needed)) / 2, 5);
    for (const Plot& plot : kPlots) DrawPlot(plot, plot.limit ? tall : 1);
    DrawMarks();
    page_.NewLine().Add(
        absl::StrFormat("%*s%-*s%s", kLabelWidth, "", std::max<size_t>(bars_, 17) - 8,
                        TimeOfDayText(moment_.end - span_ + 1s), TimeOfDayText(moment_.end)),
        Style::kFaint);
    for (Line& line : std::move(lists).Take()) page_.NewLine() = std::move(line);
  }

 private:
  const Row* RowOf(absl::string_view key) const {
    const auto row = std::ranges::find(
        moment_.rows, key, [](const Row& r) -> absl::string_view { return r.entity->key; });
    return row == moment_.rows.end() ? nullptr : &*row;
  }

  Figures FiguresOf(absl::string_view key) const {
    const Row* row = RowOf(key);
    return row == nullptr ? Figures() : row->figures;
  }

  void DrawHeading() {
    const std::string path = table::PathOf(entity_, moment_.is_standalone);
    Line& line =
        page_.NewLine().Add(PrintableAscii(path.empty() ? entity_.name : path), Style::kBold);
    const Figures figures = FiguresOf(entity_.key);
    if (figures[kCpuTime] || figures[kWorkingSet]) {
      if (RowOf(entity_.key)->is_partial) line.Add("  partial", Style::kAlarm);
    } else if (std::ranges::any_of(moment_.gaps,
                                   [&](const Gap& gap) { return MayHide(gap, entity_); })) {
      line.Add("  no data", Style::kAlarm);
    } else {
      line.Add("  not running", Style::kWarning);
    }
    if (entity_.kind == Kind::kPod && !moment_.is_standalone) {
      for (const std::string& trait : {entity_.workload.kind, entity_.qos_class}) {
        if (!trait.empty()) line.Add("  " + PrintableAscii(trait), Style::kFaint);
      }
    }
    if (entity_.kind >= Kind::kPod && !entity_.node.empty()) {
      line.Add("  on " + PrintableAscii(entity_.node), Style::kFaint);
    }
    if (figures[kRestarts]) line.Add(absl::StrCat("  restarts ", *figures[kRestarts]));
    if (figures[kOomKills]) {
      line.Add(absl::StrCat("  OOM kills ", *figures[kOomKills]),
               figures[kOomKills] > 0 ? Style::kAlarm : Style::kPlain);
    }
    if (figures[kThreads]) line.Add(absl::StrCat("  threads ", *figures[kThreads]));
    if (!figures[kDisk]) return;
    line.Add("  disk " + BytesText(*figures[kDisk]));
    if (figures[kDiskLimit]) line.Add(" of " + BytesText(*figures[kDiskLimit]));
  }

  void DrawPlot(const Plot& plot, size_t height) {
    // A container shares its pod's network.
    const bool is_traffic = plot.figure == kReceiveRate || plot.figure == kSendRate;
    const std::string key{is_traffic && entity_.kind == Kind::kContainer ? entity_.ParentKey()
                                                                         : entity_.key};
    const std::vector<Value> values = player_.timeline().Values(key, plot.figure, span_, bars_);
    const Figures figures = FiguresOf(key);
    // A container that has been killed has no row, and its limit is what matters most.
    const Value limit = plot.limit ? player_.timeline().Last(key, *plot.limit) : Value();
    const bool is_against_limit = limit > 0 && entity_.kind > Kind::kNode;
    const double top = is_against_limit ? *limit : table::ChartTop(values, plot.figure);
    const Value now = figures[plot.figure];
    std::string label = absl::StrFormat(
        "%-9s %5s %s%-5s", plot.title, now ? table::FigureText(plot.figure, *now) : "-",
        is_against_limit ? "/" : "^", table::FigureText(plot.figure, top));
    const std::vector<bool> is_partial = player_.timeline().PartialBars(key, span_, bars_);
    for (const std::string& bars : table::Chart(values, top, height, is_partial)) {
      page_.NewLine()
          .Add(std::exchange(label, std::string(label.size(), ' ')))
          .Add(bars, Style::kChart);
    }
  }

  void DrawMarks() {
    std::vector<const Event*> marks(bars_);
    for (const Event& event : player_.events()) {
      const auto place = player_.timeline().BarOf(event.time, span_, bars_);
      if (!place || !Concerns(event, entity_) || event.kind.name().empty()) continue;
      if (marks[*place] == nullptr || marks[*place]->kind != EventKind::kOomKill)
        marks[*place] = &event;
    }
    Line& line = page_.NewLine().Add(absl::StrFormat("%-*s", kLabelWidth, "events"));
    for (const Event* mark : marks) {
      mark != nullptr ? line.Add(PrintableAscii(mark->kind.name()).substr(0, 1), StyleOf(*mark))
                      : line.Add("·", Style::kFaint);
    }
  }

  void DrawAppMetrics(Page& page) const {
    const Row* row = RowOf(entity_.key);
    if (row == nullptr) return;
    for (const AppFigure& figure : row->app) {
      page.NewLine()
          .Add("metric ", Style::kBold)
          .Add(absl::StrCat(figure.name, "  ", figure.value ? NumberText(*figure.value) : "-"));
    }
  }

  void DrawEvents(Page& page) const {
    std::vector<const Event*> events;
    for (const Event& event : player_.events()) {
      if (Concerns(event, entity_)) events.push_back(&event);
    }
    for (size_t i = events.size() - std::min(events.size(), kMaxEvents); i < events.size(); ++i) {
      const Event& event = *events[i];
      const std::string who = entity_.kind >= Kind::kPod ? event.container
                              : event.pod.empty()        ? event.node
                                                         : event.Path();
      page.NewLine()
          .Add(TimeOfDayText(event.time) + " ")
          .Add(PrintableAscii(event.kind.name()), StyleOf(event))
          .Add(PrintableAscii(absl::StrCat(who.empty() ? "" : " ", who, ": ", event.message)));
    }
  }

  absl::flat_hash_set<absl::string_view> PodsOfWorkload() const {
    absl::flat_hash_set<absl::string_view> pods;
    for (const Row& row : moment_.rows) {
      const bool is_candidate = entity_.kind == Kind::kWorkload && row.entity->kind == Kind::kPod;
      if (is_candidate && GroupOf(*row.entity, Kind::kWorkload)->key == entity_.key) {
        pods.insert(row.entity->key);
      }
    }
    return pods;
  }

  void DrawProcesses(Page& page) const {
    std::vector<std::pair<const Process*, const Row*>> processes;
    const absl::flat_hash_set<absl::string_view> pods = PodsOfWorkload();
    for (const Row& row : moment_.rows) {
      if (!row.processes) continue;
      if (!pods.contains(row.entity->PodKey()) && !IsWithin(*row.entity, entity_)) continue;
      for (const Process& process : row.processes->largest) processes.emplace_back(&process, &row);
    }
    if (processes.empty()) return;
    std::ranges::sort(processes, std::greater(), [](const auto& entry) {
      return std::pair(entry.first->resident_bytes, entry.first->pid);
    });
    processes.resize(std::min(processes.size(), kMaxProcesses));
    constexpr char kFormat[] = "%-16s %8s %6s %6s %6s %7s  %-8s  %s";
    page.NewLine().Add(
        absl::StrFormat(kFormat, "PROCESS", "PID", "RSS", "CPU", "READ/s", "WRITE/s", "SEEN", "IN"),
        Style::kBold);
    for (const auto& [process, row] : processes) {
      page.NewLine().Add(absl::StrFormat(
          kFormat, PrintableAscii(process->name), absl::StrCat(process->pid),
          CountText(process->resident_bytes, BytesText),
          CountText(process->nano_cores, CoresText, 1e-9), CountText(process->read_rate, BytesText),
          CountText(process->write_rate, BytesText), TimeOfDayText(row->processes->time),
          PrintableAscii(entity_.kind >= Kind::kPod
                             ? row->entity->name
                             : table::PathOf(*row->entity, moment_.is_standalone))));
    }
  }

  void DrawVolumes(Page& page) const {
    if (entity_.kind < Kind::kPod) return;
    const absl::string_view pod = entity_.PodKey();
    for (const Row& row : moment_.rows) {
      if (row.entity->kind != Kind::kVolume || row.entity->ParentKey() != pod) continue;
      const Value limit = row.figures[kDiskLimit];
      page.NewLine()
          .Add("volume ", Style::kBold)
          .Add(absl::StrCat(PrintableAscii(row.entity->name), "  ",
                            BytesText(row.figures[kDisk].value_or(0)),
                            limit ? " of " + BytesText(*limit) : ""));
    }
  }

  const Player& player_;
  const Entity& entity_;
  Page& page_;
  const Moment moment_;
  const size_t bars_;
  const Duration span_;
};

}  // namespace

bool Concerns(const Event& event, const Entity& entity) {
  if (entity.kind <= Kind::kNode) return entity.node.empty() || entity.node == event.node;
  if (event.pod.empty() || event.namespace_name != entity.namespace_name) return false;
  if (entity.kind == Kind::kNamespace) return true;
  if (entity.kind == Kind::kWorkload) {
    return entity.workload.kind.empty() ? entity.name == event.pod
                                        : entity.workload == event.workload;
  }
  return event.pod == entity.pod &&
         (entity.kind == Kind::kPod || event.container.empty() || event.container == entity.name);
}

void DrawDetail(const Player& player, const Entity& entity, Page& page) {
  Detail(player, entity, page).Draw();
}

}  // namespace cristat::top
