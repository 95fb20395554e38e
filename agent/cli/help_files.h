#pragma once

#include <string>
#include <vector>

// The manual page and the shells' completions, made from what --help knows.
namespace cristat {

struct FlagHelp {
  std::string name;    // without dashes; empty for an argument
  std::string letter;  // its short form, if any
  std::string type;    // such as "FILE"; empty if it takes no value
  std::string text;
  std::string default_value;
  std::string variable;
  std::vector<std::string> choices;
};

struct CommandHelp {
  std::string name;
  std::string text;
  std::vector<FlagHelp> flags;
};

std::string ManualPage(const std::vector<CommandHelp>& commands);

// `shell` is "bash", "zsh" or "fish".
std::string Completion(const std::string& shell, const std::vector<CommandHelp>& commands);

}  // namespace cristat
