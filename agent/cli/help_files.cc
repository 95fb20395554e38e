#include "agent/cli/help_files.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "agent/base/version.h"

namespace cristat {
namespace {

using absl::StrAppend;
using absl::StrCat;
using absl::StrJoin;
using absl::StrReplaceAll;
using Commands = std::vector<CommandHelp>;

constexpr const char* kManualStart = R"(.SH NAME
cristat \- container stats for kubelet, crictl, metrics\-server and Prometheus
.SH SYNOPSIS
.B cristat
.I COMMAND
.RI [ FLAG ]...
.SH DESCRIPTION
.B cristat
reads cgroups and
.I /proc
itself, answers the CRI stats calls from memory, forwards every other CRI call to the container
runtime, and serves kubelet's stats endpoints.
A flag wins over its environment variable.
.SH COMMANDS
)";

constexpr const char* kManualEnd = R"(.SH EXIT STATUS
2 for a value that can never work, 1 for any other failure or a node that is not ready, and
otherwise 0.
.SH FILES
.TP
.I /etc/default/cristat
The environment of
.BR cristat.service .
.TP
.I /run/cristat/cristat.sock
The CRI socket. Whoever can use it controls the node.
.TP
.I /usr/share/doc/cristat
The rest of the manual.
)";

std::string Roff(const std::string& text) {
  return StrReplaceAll(text, {{"\\", "\\e"}, {"-", "\\-"}});
}

bool TakesPath(const FlagHelp& flag) { return flag.type == "FILE" || flag.type == "FOLDER"; }

std::string Bash(const Commands& commands) {
  std::string names, cases;
  for (const CommandHelp& command : commands) {
    StrAppend(&names, command.name, " ");
    std::string words;
    for (const FlagHelp& flag : command.flags) {
      const std::string choices = StrJoin(flag.choices, " ");
      StrAppend(&words, flag.name.empty() ? choices : "--" + flag.name, " ");
      if (flag.name.empty() || flag.type.empty()) continue;
      StrAppend(&cases, "    ", command.name, ":--", flag.name,
                flag.letter.empty() ? "" : StrCat(" | ", command.name, ":-", flag.letter), ") ",
                TakesPath(flag) ? "compopt -o default" : StrCat("words='", choices, "'"), " ;;\n");
    }
    StrAppend(&cases, "    ", command.name, ":*) words='", words, "--help' ;;\n");
  }
  return StrCat(R"sh(_cristat() {
  local words='' current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
  if [[ $current == = ]]; then current=''; fi
  if [[ $previous == = ]]; then previous=${COMP_WORDS[COMP_CWORD - 2]}; fi
  case $( ((COMP_CWORD > 1)) && echo "${COMP_WORDS[1]}"):$previous in
    :*) words=')sh",
                names, "--help --version' ;;\n", cases, R"sh(  esac
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}
complete -F _cristat cristat
)sh");
}

std::string Zsh(const Commands& commands) {
  const auto quoted = [](const std::string& text) {
    return StrReplaceAll(text, {{"'", "'\\''"}, {"[", "\\["}, {"]", "\\]"}});
  };
  std::string names, cases;
  for (const CommandHelp& command : commands) {
    StrAppend(&names, "    '", command.name, ":", quoted(command.text), "'\n");
    StrAppend(&cases, "  ", command.name, ") _arguments --help");
    for (const FlagHelp& flag : command.flags) {
      // With an argument for which it has nothing to offer, zsh would complete no flag either.
      if (flag.name.empty() && flag.choices.empty()) continue;
      const std::string action = TakesPath(flag) ? "_files"
                                 : flag.choices.empty()
                                     ? " "
                                     : StrCat("(", StrJoin(flag.choices, " "), ")");
      const std::string value = flag.type.empty() ? "" : ":value:" + action;
      StrAppend(&cases, " \\\n    '",
                flag.name.empty() ? value
                                  : StrCat("--", flag.name, value.empty() ? "" : "=", "[",
                                           quoted(flag.text), "]", value),
                "'");
    }
    StrAppend(&cases, " ;;\n");
  }
  return StrCat("#compdef cristat\nif ((CURRENT == 2)); then\n  local -a names=(\n", names,
                "  )\n  _describe command names\n  return\nfi\n",
                "shift words\n((CURRENT--))\ncase $words[1] in\n", cases, "esac\n");
}

std::string Fish(const Commands& commands) {
  const auto described = [](const std::string& text) {
    return StrCat(" -d '", StrReplaceAll(text, {{"'", "\\'"}}), "'\n");
  };
  std::string script = "complete -c cristat -f\n";
  for (const CommandHelp& command : commands) {
    StrAppend(&script, "complete -c cristat -n __fish_use_subcommand -a ", command.name,
              described(command.text));
    for (const FlagHelp& flag : command.flags) {
      StrAppend(&script, "complete -c cristat -n '__fish_seen_subcommand_from ", command.name, "'");
      if (!flag.name.empty()) {
        StrAppend(&script, " -l ", flag.name,
                  flag.type.empty() ? ""
                  : TakesPath(flag) ? " -rF"
                                    : " -x");
      }
      if (!flag.letter.empty()) StrAppend(&script, " -s ", flag.letter);
      if (!flag.choices.empty()) StrAppend(&script, " -a '", StrJoin(flag.choices, " "), "'");
      script += described(flag.text);
    }
  }
  return script;
}

std::string MarkdownRow(const FlagHelp& flag) {
  std::string row = flag.letter.empty() ? "| `" : StrCat("| `-", flag.letter, "`, `");
  if (!flag.name.empty()) StrAppend(&row, "--", flag.name, flag.type.empty() ? "" : " ");
  StrAppend(&row, flag.type, "` | ", flag.text);
  if (!flag.choices.empty()) StrAppend(&row, "; one of `", StrJoin(flag.choices, "`, `"), "`");
  if (!flag.default_value.empty()) StrAppend(&row, " (default `", flag.default_value, "`)");
  return row + " |\n";
}

// A map that keeps its keys in the order in which they were first used.
using OrderedTexts = std::vector<std::pair<std::string, std::string>>;

std::string& FindOrAdd(OrderedTexts& texts, const std::string& key) {
  const auto found = std::ranges::find(texts, key, &OrderedTexts::value_type::first);
  return found != texts.end() ? found->second : texts.emplace_back(key, "").second;
}

}  // namespace

std::string FlagReference(const Commands& commands) {
  OrderedTexts commands_by_row;
  for (const CommandHelp& command : commands) {
    for (const FlagHelp& flag : command.flags) {
      if (flag.is_hidden) continue;
      std::string& names = FindOrAdd(commands_by_row, MarkdownRow(flag));
      StrAppend(&names, names.empty() ? "" : ", ", command.name);
    }
  }
  OrderedTexts tables;
  for (const auto& [row, names] : commands_by_row) FindOrAdd(tables, names) += row;
  return StrJoin(tables, "\n", [](std::string* page, const auto& table) {
    StrAppend(page, "### cristat ", table.first, "\n\n| Flag | Meaning |\n|---|---|\n",
              table.second);
  });
}

std::string ManualPage(const Commands& commands) {
  std::string page =
      StrCat(".TH CRISTAT 1 \"\" \"cristat ", kVersion, "\"\n.nh\n.ad l\n", kManualStart);
  for (const CommandHelp& command : commands) {
    StrAppend(&page, ".SS cristat ", command.name, "\n", Roff(command.text), ".\n");
    for (const FlagHelp& flag : command.flags) {
      const std::string names =
          StrCat(flag.letter.empty() ? "" : "-" + flag.letter + ", ",
                 flag.name.empty() ? "" : "--" + flag.name + (flag.type.empty() ? "" : " "));
      StrAppend(&page, ".TP\n\\fB", Roff(names), "\\fI", Roff(flag.type), "\\fR\n\\&",
                Roff(flag.text), "\n");
      for (const auto& [label, value] : {std::pair{"One of", StrJoin(flag.choices, ", ")},
                                         {"Default", flag.default_value},
                                         {"Variable", flag.variable}}) {
        if (!value.empty()) StrAppend(&page, ".br\n", label, ": ", Roff(value), "\n");
      }
    }
  }
  return page + kManualEnd;
}

std::string Completion(const std::string& shell, const Commands& commands) {
  return shell == "bash" ? Bash(commands) : shell == "zsh" ? Zsh(commands) : Fish(commands);
}

}  // namespace cristat
