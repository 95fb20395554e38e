#pragma once

#include <string>
#include <vector>

// Makes the man page, the manual's tables of flags and the shells' completion scripts, all from the
// declarations that --help shows.
namespace cristat {

// One flag or positional argument of a command.
struct FlagHelp {
  std::string name;    // Without dashes; empty for a positional argument.
  std::string letter;  // The short form, if any.
  std::string type;    // The value's placeholder, such as "FILE"; empty if the flag takes no value.
  std::string text;
  std::string default_value;
  std::string variable;  // The environment variable, if any.
  std::vector<std::string> choices;
  bool is_hidden = false;  // Accepted for kubectl's sake, and left out of --help.
};

struct CommandHelp {
  std::string name;
  std::string text;
  std::vector<FlagHelp> flags;
};

// Returns the man page, in roff.
std::string ManualPage(const std::vector<CommandHelp>& commands);

// Returns Markdown tables of the flags, with one table for each set of commands that share some.
std::string FlagReference(const std::vector<CommandHelp>& commands);

// `shell` is "bash", "zsh" or "fish".
std::string Completion(const std::string& shell, const std::vector<CommandHelp>& commands);

}  // namespace cristat
