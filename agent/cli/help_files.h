#pragma once

#include <string>
#include <vector>

// These make the manual page and the shells' completions from what --help knows.
namespace cristat {

struct FlagHelp {
  std::string name;    // It has no dashes in front, and is empty for an argument.
  std::string letter;  // This is its short form, if it has one.
  std::string type;    // It is such as "FILE", and empty if the flag takes no value.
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
