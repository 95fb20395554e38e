#pragma once

#include <string>
#include <variant>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "agent/cli/help_files.h"

namespace cristat {

// Lets a command declare its flags without including the parser, which is slow to compile.
class Flags {
 public:
  virtual ~Flags() = default;

  // Begins a section of --help.
  virtual void Group(const char* group) = 0;

  // `names` is as in "fold", or "namespace,n" with a short form, or "" for a positional argument.
  // `type` is the value's placeholder, or "" for a switch.
  template <typename Value>
  void Declare(absl::string_view names, const char* type, Value& value, const std::string& text,
               const std::vector<std::string>& choices = {}) {
    const std::pair<std::string, std::string> parts = absl::StrSplit(names, ',');
    const auto& [name, letter] = parts;
    Bind({.name = name, .letter = letter, .type = type, .text = text, .choices = choices}, &value);
  }

  // Declares a flag that can also be set in the environment.
  template <typename Value>
  void Add(const std::string& name, const char* type, Value& value, const std::string& text) {
    const std::string variable =
        "CRISTAT_" + absl::AsciiStrToUpper(absl::StrReplaceAll(name, {{"-", "_"}}));
    Bind({.name = name, .type = type, .text = text, .variable = variable}, &value);
  }

 protected:
  using Destination = std::variant<bool*, std::string*, std::vector<std::string>*>;
  virtual void Bind(FlagHelp flag, Destination destination) = 0;
};

struct ServeOptions;
struct ApiServerOptions;
void AddServeFlags(Flags& flags, ServeOptions& o);
void AddApiServerFlags(Flags& flags, ApiServerOptions& o);

}  // namespace cristat
