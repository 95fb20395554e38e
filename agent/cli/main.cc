#include <nss.h>

#include <filesystem>
#include <iostream>

#include "agent/base/log.h"
#include "agent/base/problems.h"
#include "agent/base/process.h"
#include "agent/cli/command_line.h"
#include "agent/commands/sources/known_names.h"
#include "agent/cri/client.h"
#include "agent/node/checks/linux_checks.h"
#include "agent/node/collectors/own_usage.h"
#include "agent/node/sampler.h"
#include "agent/node/tar.h"
#include "agent/node/views/metric.h"

namespace cristat {
namespace {

constexpr int kFailure = 1;
constexpr int kUsageError = 2;

int ExitStatus(const absl::Status& status) {
  if (status.ok()) return 0;
  Log(status.message());
  return absl::IsInvalidArgument(status) ? kUsageError : kFailure;
}

int Print(const std::string& text) { return std::cout << text << std::flush ? 0 : kFailure; }

absl::StatusOr<bool> CheckThisNode(const CommandLine& line) {
  const absl::StatusOr<std::unique_ptr<NodeChecks>> node = OpenNodeChecks(line.node);
  return node.ok() ? Check(line.check, **node) : node.status();
}

int RunCheck(const CommandLine& line) {
  const absl::StatusOr<bool> is_ready =
      line.check.means_cluster ? CheckCluster(line.check) : CheckThisNode(line);
  return is_ready.ok() && !*is_ready ? kFailure : ExitStatus(is_ready.status());
}

int Main(int argc, char** argv) {
  // The image links this name to the program, for `kubectl cp`.
  if (argc > 0 && std::filesystem::path(argv[0]).filename() == "tar") {
    return ExitStatus(Tar({argv + 1, argv + argc}));
  }
  const absl::StatusOr<CommandLine> line = ParseCommandLine(argc, argv);
  if (!line.ok() || line->command.empty()) return ExitStatus(line.status());
  if (line->command == "metrics") return Print(MetricReference());
  if (line->command == "manual") {
    return Print((line->manual_format == "roff" ? ManualPage : FlagReference)(line->help));
  }
  if (line->command == "completion") return Print(Completion(line->shell, line->help));

  // The static binary would crash in another C library's name service modules.
  __nss_configure_lookup("hosts", "files dns");
  runtime::ConfigureGrpc();
  UpdateProblem(Problem::kVariables, line->unknown_variables);
  if (line->command == "serve") return ExitStatus(Serve(line->serve, line->node));
  if (line->command == "apiserver") return ExitStatus(ServeApis(line->apiserver, ReadOwnUsage));
  if (line->command == "check") return RunCheck(*line);
  ProblemLogger().LogChanges();
  const OwnSampler own_sampler{TopSamplerThreads(), [&] { return StartTopSampler(line->node); }};
  const absl::Status status = line->command == "top"       ? Top(line->top, own_sampler)
                              : line->command == "history" ? History(line->history)
                              : line->command == "events"  ? Events(line->events)
                              : line->command == "why"     ? Why(line->why)
                                                           : Recommend(line->recommend);
  return line->ignores_unknown_names && IsUnknownName(status) ? 0 : ExitStatus(status);
}

}  // namespace
}  // namespace cristat

int main(int argc, char** argv) {
  cristat::PrepareProcess();
  return cristat::Main(argc, argv);
}
