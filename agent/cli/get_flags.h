#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "agent/cli/flags.h"
#include "agent/commands/history/command.h"
#include "agent/commands/recommend/command.h"
#include "agent/commands/top/command.h"
#include "agent/commands/why/command.h"

// The flags and names of `kubectl get`, which the commands take as other spellings of their own.
namespace cristat {

// Declares the flags of `kubectl options`, except --namespace.
void AddKubectlOptions(Flags& flags, remote::KubectlFlags& kubectl);

// The names and flags of `kubectl get` that are other ways to write cristat's own, as given.
struct GetFlags {
  std::vector<std::string> names;  // Such as {"pod", "a", "b"} or {"deploy/web"}.
  std::string field_selector;
  std::string sort_by;
  bool has_fold = false;  // The user has chosen the level.

  // Only for `events`.
  std::string for_object;
  std::vector<std::string> types;
  std::vector<std::string> kinds;
  std::vector<std::string> causes;
  bool warnings = false;
  bool watch_only = false;

  std::string ignored_value;
  bool ignored_switch = false;
};

void AddGetFlags(Flags& flags, GetFlags& get, ViewFlags& view);

// Each turns GetFlags into one command's own options. Errors are InvalidArgument.
absl::Status ApplyToTop(const GetFlags& get, TopOptions& options);
absl::Status ApplyToHistory(const GetFlags& get, HistoryOptions& options);
absl::Status ApplyToEvents(GetFlags get, HistoryOptions& options);
absl::Status ApplyToWhy(const GetFlags& get, WhyOptions& options);
absl::Status ApplyToRecommend(const GetFlags& get, RecommendOptions& options);

}  // namespace cristat
