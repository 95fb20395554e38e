#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "agent/cli/help_files.h"
#include "agent/cluster/apiserver.h"
#include "agent/commands/check/command.h"
#include "agent/commands/history/command.h"
#include "agent/commands/recommend/command.h"
#include "agent/commands/top/command.h"
#include "agent/commands/why/command.h"
#include "agent/node/agent.h"

namespace cristat {

// The parsed flags. Only those of `command` are meant to be used.
struct CommandLine {
  std::string command;  // Empty if --help or --version has been answered.
  NodeOptions node;
  ServeOptions serve;
  ApiServerOptions apiserver;
  TopOptions top;
  HistoryOptions history;
  HistoryOptions events;
  WhyOptions why;
  RecommendOptions recommend;
  CheckOptions check;
  std::string manual_format = "roff";
  std::string shell;
  bool ignores_unknown_names = false;
  std::vector<CommandHelp> help;
  std::string unknown_variables;  // A warning about CRISTAT_ variables that no flag has, or empty.
};

// Reads the flags and the environment. An error is InvalidArgument.
absl::StatusOr<CommandLine> ParseCommandLine(int argc, char** argv);

}  // namespace cristat
