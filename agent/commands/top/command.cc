#include "agent/commands/top/command.h"

#include <cstdlib>
#include <iostream>

#include "absl/strings/str_cat.h"
#include "agent/base/log.h"
#include "agent/base/process.h"
#include "agent/base/time/times.h"
#include "agent/base/units.h"
#include "agent/commands/history/history.h"
#include "agent/commands/output.h"
#include "agent/commands/sources/cluster_source.h"
#include "agent/commands/sources/known_names.h"
#include "agent/commands/sources/past.h"
#include "agent/commands/sources/recording_source.h"
#include "agent/commands/table/report.h"
#include "agent/commands/top/screen.h"
#include "agent/commands/top/terminal.h"
#include "agent/cri/agent_client.h"
#include "agent/cri/resources.h"

namespace cristat {
namespace {

// Where the figures come from, and the first of them. One of `live` and `recording` may be null.
struct Sources {
  std::shared_ptr<MomentSource> live;
  std::shared_ptr<Recording> recording;
  std::string origin;  // For the view's title, such as "from unix:///run/cristat/cristat.sock".
  Moment first;
  bool starts_live = false;
  std::shared_ptr<remote::Cluster> cluster;  // If set, the same object as `live` and `recording`.

  WallTime Now() const { return cluster != nullptr ? cluster->Now() : WallNow(); }
};

absl::StatusOr<Snapshot> FetchNow(const Sources& sources) {
  absl::StatusOr<Snapshot> present = sources.live->FetchPresent();
  if (present.ok()) present->moment.time = present->moment.end = sources.Now();
  return present;
}

// Sets `live` and `origin` to the agent that --agent names or finds, or else to `own_sampler`.
absl::StatusOr<Snapshot> ConnectLive(const std::string& endpoint, const OwnSampler& own_sampler,
                                     Sources& sources) {
  absl::StatusOr<std::unique_ptr<AgentClient>> agent = AgentClient::Find(endpoint);
  if (!agent.ok()) return agent.status();
  if (*agent != nullptr) {
    const std::string socket = (*agent)->endpoint();
    sources = {.live = *std::move(agent), .origin = "from " + socket};
    absl::StatusOr<Snapshot> first = FetchNow(sources);
    if (first.ok()) return first;
    const std::string cause = absl::StrCat(socket, ": ", first.status().message());
    if (endpoint != "auto") return absl::UnavailableError("--agent " + cause);
    Log("passing over " + cause);
  } else if (endpoint == "auto") {
    const std::string forbidden = AgentClient::FindForbidden();
    if (!forbidden.empty()) Log("passing over " + forbidden + ", which this user may not use");
  }
  auto sampler = own_sampler.start();
  if (!sampler.ok()) return sampler.status();
  sources = {.live = *std::move(sampler), .origin = "sampling by itself"};
  return FetchNow(sources);
}

absl::StatusOr<Sources> OpenPresent(const TopOptions& options, const OwnSampler& own_sampler) {
  if (absl::Status status = CheckResources(own_sampler.threads); !status.ok()) return status;
  Sources sources;
  absl::StatusOr<Snapshot> first = ConnectLive(options.source.agent, own_sampler, sources);
  if (!first.ok()) return first.status();
  if (first->agent.is_stalled) Log("sampling has stalled, so these figures are old");
  sources.first = std::move(first->moment);
  sources.starts_live = true;
  // The present can be shown even if this user may not read the past.
  if (auto recording = OpenRecording(first->agent.record_dir); recording.ok()) {
    sources.recording = *std::move(recording);
  }
  return sources;
}

// Returns the sources, with the moment that --at names as their first.
absl::StatusOr<Sources> SeekFirst(const std::string& at, bool is_interactive, Sources sources) {
  absl::StatusOr<Extent> extent = sources.recording->FindExtent();
  if (!extent.ok()) return extent.status();
  const WallTime now = sources.Now();
  const absl::StatusOr<WallTime> asked =
      at == "now" ? extent->newest : ParseTimeFlag("--at", at, now, LatestTimeOfDay(*extent, now));
  if (!asked.ok()) return asked.status();
  const WallTime time = *asked;
  extent = AwaitRecorded(*sources.recording, *extent, time, [&] { return sources.Now(); });
  const auto not_recorded = [&](absl::string_view more) {
    if (sources.cluster != nullptr) GapLog().Explain(*sources.cluster, {time, time});
    return absl::NotFoundError(
        absl::StrCat("nothing was recorded at ", TimeText(time), "; ", more, Describe(*extent)));
  };
  if (!extent->all.Overlaps(time, time)) return not_recorded("");
  absl::StatusOr<Moment> moment = top::FindMoment(*sources.recording, time, /*forward=*/true);
  if (!moment.ok()) return absl::IsNotFound(moment.status()) ? not_recorded("") : moment.status();
  if (moment->time > time && !is_interactive) {
    return not_recorded(absl::StrCat("that gap ends at ", TimeText(moment->time), ", and "));
  }
  sources.first = *std::move(moment);
  sources.first.time = is_interactive ? time : sources.first.time;
  return sources;
}

absl::StatusOr<Sources> OpenReplay(const TopOptions& options, bool is_interactive) {
  const SourceFlags& flags = options.source;
  const absl::StatusOr<std::string> folder = FindRecordingFolder(flags.record_dir, flags.agent);
  if (!folder.ok()) return folder.status();
  auto recording = OpenRecording(*folder);
  if (!recording.ok()) return recording.status();
  absl::StatusOr<Sources> sources =
      SeekFirst(options.at.empty() ? "now" : options.at, is_interactive,
                {.recording = *std::move(recording), .origin = "from " + *folder});
  if (sources.ok() && flags.record_dir.empty()) {
    if (auto agent = AgentClient::Find(flags.agent); agent.ok()) sources->live = *std::move(agent);
  }
  return sources;
}

absl::StatusOr<Sources> OpenInCluster(const TopOptions& options, bool is_interactive) {
  // SeekFirst refuses a time that is wrong.
  const auto asked = [&](WallTime now) {
    return TimeRange{ParseTimeFlag("--at", options.at, now, now).value_or(kEpoch)};
  };
  const auto opened =
      OpenCluster(options.source, options.view,
                  is_interactive ? NodeRows::kForFolding : NodeRows::kOnRequest, asked);
  if (!opened.ok()) return opened.status();
  Sources sources{.live = opened->cluster,
                  .recording = opened->cluster,
                  .origin = opened->scope,
                  .cluster = opened->cluster};
  if (!options.at.empty()) return SeekFirst(options.at, is_interactive, std::move(sources));
  absl::StatusOr<Snapshot> present = FetchNow(sources);
  if (!present.ok()) return present.status();
  sources.first = std::move(present->moment);
  sources.starts_live = true;
  if (sources.first.rows.empty() && sources.first.gaps.empty() && !is_interactive)
    Log("nothing runs for " + opened->scope);
  return sources;
}

absl::Status Watch(const Sources& sources, const table::ViewOptions& view) {
  top::Player player(sources.live.get(), sources.recording.get(), [&] { return sources.Now(); });
  sources.starts_live ? player.Tick() : player.Seek(sources.first.time);
  top::Screen screen(player, view, sources.origin);
  const auto terminal =
      top::Terminal::Open(/*has_styles=*/absl::NullSafeStringView(std::getenv("NO_COLOR")).empty());
  if (!terminal.ok()) return terminal.status();
  for (MonoTime next = MonoNow() + 1s;;) {
    (*terminal)->Show(screen.Draw(top::Terminal::size()));
    const std::optional<int> key = (*terminal)->AwaitKey(next);
    if (!key || (*key != 0 && !screen.Press(*key))) return absl::OkStatus();
    if (MonoNow() < next) continue;
    player.Tick();
    next = std::max(next + 1s, MonoNow() + 500ms);
  }
}

// The table's rows are for scripts too, so what they leave out goes to the log.
void ExplainTotals(const Moment& moment, const Moment& selected, const table::ViewOptions& view) {
  const auto text = [](const Figures& use) {
    return absl::StrCat(CoresText(*use[Figure::kCpu]), " and ",
                        BytesText(*use[Figure::kWorkingSet]));
  };
  const Figures outside = table::UseOutsidePods(moment);
  if (moment.is_summary) {
    Log(absl::StrCat("these are the means of ", DurationText(moment.seconds * 1s), " from ",
                     TimeText(moment.time), ", whose seconds are gone"));
  } else if (!moment.is_standalone && !moment.is_cluster && outside[Figure::kCpu] &&
             outside[Figure::kWorkingSet]) {
    Log(absl::StrCat(
        "the node's row includes ", text(outside), " outside of pods",
        view.HidesAny() ? ", and " + text(table::HiddenUse(moment, selected)) + " of pods not shown"
                        : ""));
  }
}

absl::Status Print(const Moment& moment, const table::ViewOptions& view,
                   const TopOptions& options) {
  const bool as_json = options.output == "json";
  const Moment selected = table::Select(moment, view);
  const table::Item node = table::Arrange(selected, view);
  LineSkipper lines(std::cout, options.view.no_headers && !as_json ? 1 : 0);
  std::ostream(&lines) << (as_json ? table::AsJson(node, selected, view) : table::AsTable(node));
  std::cout.flush();
  if (!as_json) ExplainTotals(moment, selected, view);
  return history::StatusOf(std::cout);
}

// Prints the first moment, and with --watch the present each second after that.
absl::Status PrintAll(const Sources& sources, const table::ViewOptions& view,
                      const TopOptions& options) {
  GapLog gap_log;
  const auto print = [&](const Moment& moment) {
    absl::Status printed = Print(moment, view, options);
    if (sources.cluster != nullptr) gap_log.Note(*sources.cluster);
    return printed;
  };
  absl::Status status = print(sources.first);
  FaultLog outage;
  while (status.ok() && options.view.watch && SleepWhileOutputIsOpen(1s)) {
    absl::StatusOr<Snapshot> present = FetchNow(sources);
    if (absl::IsAborted(present.status())) return present.status();
    if (!present.ok()) {
      outage.Failed("watching", present.status().message());
      continue;
    }
    outage.Succeeded("watching");
    status = print(present->moment);
  }
  return status;
}

}  // namespace

absl::Status Top(const TopOptions& options, const OwnSampler& own_sampler) {
  absl::StatusOr<table::ViewOptions> view = ParseView(options.view, table::TopColumns());
  if (!view.ok()) return view.status();
  if (!options.at.empty()) {
    const auto at = ParseTimeFlag("--at", options.at, WallNow(), WallNow());
    if (!at.ok()) return at.status();
  }
  const absl::StatusOr<bool> means_cluster = MeansCluster(options.source, options.view);
  if (!means_cluster.ok()) return means_cluster.status();
  if (*means_cluster) view->pods = {.any_of = options.view.any_of};
  const bool is_replay = !options.at.empty() || !options.source.record_dir.empty();
  if (options.view.watch && (is_replay || options.once)) {
    return absl::InvalidArgumentError("--watch cannot go with --once, --at or --record-dir");
  }
  const bool is_interactive = !options.once && !options.view.no_headers &&
                              options.output != "json" && top::Terminal::Exists();
  // A sampler's threads must inherit the signal mask. A cluster takes no threads, and Ctrl-C must
  // work while kubectl logs in.
  if (is_interactive && !*means_cluster) top::Terminal::ReserveSignals();
  const absl::StatusOr<Sources> sources = *means_cluster ? OpenInCluster(options, is_interactive)
                                          : is_replay    ? OpenReplay(options, is_interactive)
                                                         : OpenPresent(options, own_sampler);
  if (!sources.ok()) return sources.status();
  absl::Status status =
      *means_cluster ? absl::OkStatus()
                     : CheckNamesOnNode(options.view, sources->first, sources->recording.get());
  if (!status.ok()) return status;
  if (is_interactive) top::Terminal::ReserveSignals();
  status = is_interactive ? Watch(*sources, *view) : PrintAll(*sources, *view, options);
  if (status.ok()) ExitSoon();
  return status;
}

}  // namespace cristat
