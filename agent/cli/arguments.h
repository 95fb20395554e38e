#pragma once

#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "agent/cli/help_files.h"

namespace cristat {

inline constexpr const char* kExpectedCommand =
    "expected a command, such as serve, top or check (see --help)";

// Rewrites the forms that kubectl and kubelet take, and CLI11 2.1 would refuse or misread: -n=x,
// -An=x, -A=false, --selector= with no value, --node_name, and flags before the command. Also joins
// the words of a time that lacks its quotes. All else is left to CLI11. An error is
// InvalidArgument.
absl::StatusOr<std::vector<std::string>> NormalizeArguments(std::span<char* const> arguments,
                                                            std::span<const CommandHelp> commands);

// Says what is wrong with the arguments that CLI11 has left over. `command` is null if there is
// none.
std::string DescribeUnexpected(const std::vector<std::string>& unexpected,
                               const CommandHelp* command, std::span<const CommandHelp> commands);

// Returns " (did you mean X?)" for the known word that is nearest, or "" if none is near.
std::string Suggestion(absl::string_view word, const std::vector<std::string>& known);

// Returns what comes before the first "=".
inline std::string NameIn(const std::string& assignment) {
  return assignment.substr(0, assignment.find('='));
}

}  // namespace cristat
