#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "agent/base/log.h"
#include "agent/http/api_client.h"
#include "agent/http/limits.h"
#include "agent/http/reviews.h"
#include "agent/http/verdict_cache.h"

namespace cristat::http {

// Gets verdicts of one kind, from its cache or else from the API server. For the I/O thread alone.
class Reviewer {
 public:
  struct Kind {
    absl::string_view name;
    absl::string_view path;
    absl::StatusOr<Verdict> (*parse)(absl::string_view json);
    Clock::duration granted_lifetime;
    Clock::duration refused_lifetime;
  };
  using Callback = std::function<void(const absl::StatusOr<Verdict>&)>;

  Reviewer(const Kind& kind, const Limits& limits, ApiClient& api);

  // Calls `done` once: at once for a cached verdict, and with ResourceExhausted past a limit.
  // Equal reviews share one call. A failure is never cached. `share` is the part of each limit,
  // up to 1, that may be in use for this review to be let in.
  void Ask(const std::string& review, double share, Callback done);

 private:
  bool TakeAllowance(Clock::time_point now, double share);
  absl::StatusOr<Verdict> Judge(const absl::StatusOr<ApiReply>& reply) const;
  void Settle(const std::string& key, const absl::StatusOr<Verdict>& verdict);

  const Kind kind_;
  const Limits limits_;
  ApiClient& api_;
  // Apart, so that a stream of bad tokens cannot push out the good ones.
  VerdictCache granted_;
  VerdictCache refused_;
  std::map<std::string, std::vector<Callback>> waiters_;
  double allowance_;  // of calls, which keeps strangers from loading the API server through us
  Clock::time_point allowance_time_ = Clock::now();
  FaultLog faults_;
};

}  // namespace cristat::http
