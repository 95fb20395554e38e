#include "agent/cluster/apiserver.h"

#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "agent/base/blame_flag.h"
#include "agent/base/log.h"
#include "agent/base/problems.h"
#include "agent/base/process.h"
#include "agent/base/version.h"

namespace cristat {

absl::Status ServeApis(const ApiServerOptions& options, std::function<OwnUsage()> read_own_usage) {
  absl::Duration delay;
  if (!absl::ParseDuration(options.shutdown_delay, &delay) || delay < absl::ZeroDuration() ||
      delay > absl::Minutes(10)) {
    return BlameFlag("--shutdown-delay", options.shutdown_delay,
                     absl::InvalidArgumentError("expected from 0s to 10m"));
  }
  const sigset_t stop_signals = PrepareToServe();
  RaiseDescriptorLimit();  // Each node takes one.
  const auto server = cluster::Server::Start(options, std::move(read_own_usage));
  if (!server.ok()) return server.status();
  Log(absl::StrCat("version ", kVersion, ", serving the ", options.apis, " APIs on https://",
                   options.https, ", and taking pushes on ", options.push));
  ProblemLogger problems;
  const timespec interval{.tv_sec = 2};
  while (sigtimedwait(&stop_signals, nullptr, &interval) < 0) problems.LogChanges();

  // Requests go on coming until every API server has learned that this replica is going.
  (*server)->BeginToStop();
  const timespec rest = absl::ToTimespec(delay);
  sigtimedwait(&stop_signals, nullptr, &rest);
  ExitSoon();
  return absl::OkStatus();
}

}  // namespace cristat
