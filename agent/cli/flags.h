#pragma once

#include <string>
#include <variant>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "agent/cli/help_files.h"

namespace cristat {

// Lets a command declare its flags without including the parser, which is slow to compile.
class Flags {
 public:
  virtual ~Flags() = default;

  // Begins a section of --help.
  virtual void Group(const char* group) = 0;

  template <typename Value>
  void Declare(FlagHelp flag, Value& value) {
    Bind(std::move(flag), &value);
  }

  // Declares a flag that can also be set in the environment.
  template <typename Value>
  void Add(const std::string& name, const char* type, Value& value, const std::string& text) {
    const std::string variable =
        "CRISTAT_" + absl::AsciiStrToUpper(absl::StrReplaceAll(name, {{"-", "_"}}));
    Declare({.name = name, .type = type, .text = text, .variable = variable}, value);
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
