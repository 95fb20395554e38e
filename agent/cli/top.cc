#include "agent/cli/top.h"

#include <cstdlib>
#include <iostream>

#include "agent/base/log.h"
#include "agent/cli/frame_source.h"
#include "agent/cli/process.h"
#include "agent/cli/sampler.h"
#include "agent/top/report.h"
#include "agent/top/terminal.h"

namespace cristat {
namespace {

using namespace std::chrono_literals;

void Watch(FrameSource& source, Snapshot first, const top::ViewOptions& view) {
  const bool colour = absl::NullSafeStringView(std::getenv("NO_COLOR")).empty();
  top::Screen screen(view, source.Origin(), colour);
  top::Terminal terminal;
  screen.Update(std::move(first), MonoNow());
  for (MonoTime next = MonoNow() + 1s;;) {
    top::Terminal::Show(screen.Draw(top::Terminal::size()));
    const auto keys = terminal.AwaitKeys(next);
    if (!keys || !std::ranges::all_of(*keys, [&](int key) { return screen.Press(key); })) return;
    if (MonoNow() < next) continue;
    absl::StatusOr<Snapshot> snapshot = source.Fetch();
    screen.Update(std::move(snapshot), MonoNow());
    next = std::max(next + 1s, MonoNow() + 500ms);
  }
}

}  // namespace

std::vector<std::string> SortNames() {
  std::vector<std::string> names = {"name"};
  for (const top::Column& column : top::Columns()) names.emplace_back(column.name);
  return names;
}

std::vector<std::string> FoldNames() {
  return {std::begin(top::kFoldNames), std::end(top::kFoldNames)};
}

absl::Status Top(const TopOptions& options, const NodeOptions& node_options) {
  const top::ViewOptions view{
      .fold = static_cast<top::Fold>(std::ranges::find(top::kFoldNames, options.fold) -
                                     std::begin(top::kFoldNames)),
      .sort = top::FindColumn(options.sort),
      .reversed = options.reverse,
      .filter = options.filter};
  const bool as_json = options.output == "json";
  const bool is_live = !options.once && !as_json && top::Terminal::Exists();
  if (is_live) top::Terminal::ReserveSignals();

  // If this process has to sample, it reads only what is shown.
  const Plan plan = *Plan::Parse(AllSubsystems(), {"network=1s,pressure=1s"},
                                 {"io,pids,cpu-detail,memory-detail,hugetlb,peaks,reservation"});
  absl::Status resources = CheckResources(Sampler::ThreadsFor(plan));
  if (!resources.ok()) return resources;
  const auto source = OpenFrameSource(options.agent, node_options, plan);
  if (!source.ok()) return source.status();
  absl::StatusOr<Snapshot> first = (*source)->Fetch();
  if (!first.ok()) return first.status();
  if (is_live) {
    Watch(**source, *std::move(first), view);
  } else {
    if (first->agent.is_stalled) Log("sampling has stalled, so these figures are old");
    const top::Item node = top::Arrange(first->frame, view);
    const bool by_namespace = view.fold == top::Fold::kNamespace && !first->frame.is_standalone;
    std::cout << (as_json ? top::AsJson(node, by_namespace) : top::AsTable(node)) << std::flush;
    if (!std::cout) return absl::UnavailableError("cannot write to standard output");
  }
  ExitSoon();
  return absl::OkStatus();
}

}  // namespace cristat
