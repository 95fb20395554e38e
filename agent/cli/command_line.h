#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "agent/cli/help_files.h"
#include "agent/cli/serve.h"
#include "agent/cli/top.h"

namespace cristat {

struct CommandLine {
  std::string command;  // empty if --help or --version has been answered
  NodeOptions node;
  ServeOptions serve;
  TopOptions top;
  std::string checked_agent = "auto";
  std::string shell;
  std::vector<CommandHelp> help;
};

// Reads the flags and the environment. An error is InvalidArgument.
absl::StatusOr<CommandLine> ParseCommandLine(int argc, char** argv);

}  // namespace cristat
