#include "agent/cli/command_line.h"

#include <unistd.h>

#include <CLI/CLI.hpp>
#include <deque>
#include <map>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "agent/base/version.h"
#include "agent/cli/arguments.h"
#include "agent/cli/get_flags.h"
#include "agent/cli/spelling.h"

namespace cristat {
namespace {

constexpr const char* kTimes = "this time, such as 10m or 03:12";

// A table always has all its columns, so kubectl's `-o wide` is the same.
std::string WideAsTable(const std::string& format) { return format == "wide" ? "table" : format; }

// Declares the flags of one command, both to the parser and for the help files.
class CommandFlags final : public Flags {
 public:
  CommandFlags(CLI::App& app, std::deque<CommandHelp>& help, const char* name, const char* text)
      : command_(*app.add_subcommand(name, text)),
        help_(help.emplace_back(CommandHelp{name, text})) {}

  void Group(const char* group) override { group_ = group; }

 private:
  void Bind(FlagHelp flag, Destination destination) override {
    std::visit([&](auto* value) { AddOption(std::move(flag), *value); }, destination);
  }

  template <typename Value>
  void AddOption(FlagHelp flag, Value& value) {
    const std::string names = flag.name.empty() ? flag.type
                              : flag.letter.empty()
                                  ? "--" + flag.name
                                  : absl::StrCat("-", flag.letter, ",--", flag.name);
    CLI::Option* option = nullptr;
    if constexpr (std::is_same_v<Value, bool>) {
      option = command_.add_flag(names, value, flag.text);
    } else {
      option = command_.add_option(names, value, flag.text)
                   ->type_name(flag.type)
                   ->allow_extra_args(flag.name.empty() && !std::is_same_v<Value, std::string>);
    }
    if constexpr (std::is_same_v<Value, std::string>) {
      flag.default_value = value;
      option->default_str(value)->required(flag.name.empty() && !flag.choices.empty());
      if (!flag.name.empty()) option->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
      if (!flag.choices.empty()) option->check(CLI::IsMember(flag.choices));
      if (flag.name == "output") option->transform(WideAsTable);
    }
    option->group(group_)->envname(flag.variable);
    flag.is_hidden = group_.empty();
    help_.flags.push_back(std::move(flag));
  }

  CLI::App& command_;
  CommandHelp& help_;
  std::string group_ = "Options";
};

void AddNodeFlags(Flags& flags, NodeOptions& o) {
  flags.Group("The node");
  flags.Add("runtime-endpoint", "ENDPOINT", o.runtime_endpoint,
            "the runtime's unix:// socket; auto looks for one at startup, wait looks until one "
            "answers, and none reports this machine's cgroups");
  flags.Add("node-name", "NAME", o.name, "the Node's name; the host name if not given");
  flags.Add("cgroup-root", "FOLDER", o.cgroup_root, "where the node's cgroups are mounted");
  flags.Add("proc-root", "FOLDER", o.proc_root, "where the node's /proc is mounted");
  flags.Add("host-root", "FOLDER", o.host_root, "where the node's / is mounted");
  flags.Add("kubelet-root", "FOLDER", o.kubelet_root, "kubelet's --root-dir");
}

void AddSystemFlags(Flags& flags, SystemCgroups& o) {
  flags.Add(
      "kubelet-cgroups", "CGROUP", o.kubelet,
      "kubelet's cgroup; found from its process if not given, which fails on k3s and MicroK8s");
  flags.Add("runtime-cgroups", "CGROUP", o.runtime,
            "the runtime's cgroup; found from its process if not given");
  flags.Add("system-cgroups", "CGROUP", o.system,
            "the cgroup to report as the summary's system container misc");
}

void AddAgentFlag(Flags& flags, std::string& agent) {
  flags.Add("agent", "ENDPOINT", agent,
            "a running agent's unix:// socket, auto to look for one, or none");
}

void AddPodFlags(Flags& flags, ViewFlags& o, GetFlags& get) {
  flags.Declare(
      {.name = "namespace", .letter = "n", .type = "NAME", .text = "list only this namespace"},
      o.namespace_name);
  flags.Declare({.name = "selector",
                 .letter = "l",
                 .type = "SELECTOR",
                 .text = "list only the pods with these labels, such as app=web,tier!=db"},
                o.selector);
  AddGetFlags(flags, get, o);
}

void AddFilterFlags(Flags& flags, ViewFlags& o, GetFlags& get) {
  flags.Declare({.name = "filter",
                 .type = "TEXT",
                 .text = "list only what has this in its NAMESPACE/POD/CONTAINER"},
                o.filter);
  flags.Declare({.name = "no-headers", .text = "print a table's rows alone"}, o.no_headers);
  AddPodFlags(flags, o, get);
}

void AddViewFlags(Flags& flags, ViewFlags& o, GetFlags& get,
                  std::span<const table::Column> columns) {
  flags.Declare({.name = "sort",
                 .type = "COLUMN",
                 .text = "sort by this column, largest first",
                 .choices = SortNames(columns)},
                o.sort);
  flags.Declare({.name = "sort-by", .type = "COLUMN", .text = "the same as --sort"}, get.sort_by);
  flags.Declare({.name = "reverse", .text = "sort the other way round"}, o.reverse);
  flags.Declare(
      {.name = "fold", .type = "LEVEL", .text = "the finest level to list", .choices = FoldNames()},
      o.fold);
  flags.Declare({.name = "containers", .text = "list containers, whatever kind is named"},
                get.has_fold);
  AddFilterFlags(flags, o, get);
}

void AddOutputFlag(Flags& flags, std::string& output, const char* text,
                   std::vector<std::string> formats) {
  flags.Declare({.name = "output",
                 .letter = "o",
                 .type = "FORMAT",
                 .text = text,
                 .choices = std::move(formats)},
                output);
}

// No variable sets these flags, because the agent's would change what a command in its pod reads.
void AddSourceFlags(Flags& flags, SourceFlags& o) {
  flags.Group("A cluster");
  flags.Declare(
      {.name = "all-namespaces", .letter = "A", .text = "ask a cluster about all namespaces"},
      o.all_namespaces);
  flags.Declare({.name = "node", .type = "NAME", .text = "ask only this node of a cluster"},
                o.node);
  AddKubectlOptions(flags, o.kubectl);
  flags.Group("This machine");
  flags.Declare({.name = "record-dir",
                 .type = "FOLDER",
                 .text = "read this recording, such as a copy, and not the agent's"},
                o.record_dir);
  AddAgentFlag(flags, o.agent);
}

void AddTopFlags(Flags& flags, TopOptions& o, GetFlags& get) {
  flags.Declare({.name = "once", .text = "print one table and end, as it does in a pipe"}, o.once);
  flags.Declare(
      {.name = "watch", .letter = "w", .text = "print a table or a JSON line each second"},
      o.view.watch);
  AddOutputFlag(flags, o.output, "json prints one document and ends", {"table", "json"});
  AddViewFlags(flags, o.view, get, table::TopColumns());
  flags.Declare({.name = "at", .type = "TIME", .text = absl::StrCat("replay from ", kTimes)}, o.at);
  AddSourceFlags(flags, o.source);
}

void AddRangeFlags(Flags& flags, RangeFlags& o, const char* by_default) {
  flags.Declare({.name = "since",
                 .type = "TIME",
                 .text = absl::StrCat("begin at ", kTimes, "; ", by_default)},
                o.since);
  flags.Declare({.name = "until", .type = "TIME", .text = "end at this time"}, o.until);
}

void AddHistoryFlags(Flags& flags, HistoryOptions& o, GetFlags& get) {
  AddRangeFlags(flags, o.range, "15 minutes before the end if not given");
  flags.Declare(
      {.name = "step",
       .type = "LENGTH",
       .text =
           "the time of one bar or line, such as 1s or 5m; chosen to suit the range if not given"},
      o.step);
  AddOutputFlag(flags, o.output, "the table sums up the range, and the others have each step",
                {"table", "csv", "json", "openmetrics"});
  AddViewFlags(flags, o.view, get, table::HistoryColumns());
  AddSourceFlags(flags, o.source);
}

void AddEventsFlags(Flags& flags, HistoryOptions& o, GetFlags& get) {
  AddRangeFlags(flags, o.range,
                "if not given, all are listed, or with --follow the last 15 minutes");
  flags.Declare({.name = "follow", .letter = "f", .text = "go on to print new events as they come"},
                o.view.watch);
  flags.Declare({.name = "watch", .letter = "w", .text = "the same as --follow"}, o.view.watch);
  flags.Declare({.name = "watch-only", .text = "print only new events"}, get.watch_only);
  flags.Declare({.name = "types", .type = "LIST", .text = "list only Warning or Normal events"},
                get.types);
  flags.Declare({.name = "for", .type = "NAME", .text = "the same as NAME, as for kubectl events"},
                get.for_object);
  flags.Declare({.name = "sort-by",
                 .type = "FIELD",
                 .text = "a time, such as .lastTimestamp, which is their order anyway"},
                get.sort_by);
  AddOutputFlag(flags, o.output, "json prints a line for each event", {"table", "json"});
  AddFilterFlags(flags, o.view, get);
  AddSourceFlags(flags, o.source);
}

void AddRecommendFlags(Flags& flags, RecommendOptions& o, GetFlags& get) {
  AddRangeFlags(flags, o.range, "a week before the end if not given");
  flags.Declare({.name = "min-history",
                 .type = "LENGTH",
                 .text = "give no advice on a container with less history than this"},
                o.min_history);
  flags.Declare(
      {.name = "start-up", .type = "LENGTH", .text = "how long a container counts as starting"},
      o.start_up);
  AddOutputFlag(flags, o.output,
                "script prints kubectl commands, and yaml the amounts for a chart or a manifest",
                {"table", "json", "yaml", "script"});
  AddPodFlags(flags, o.view, get);
  AddSourceFlags(flags, o.source);
}

// Turns kubectl's names and flags into the command's own options.
absl::Status ApplyToCommand(const GetFlags& get, bool is_plugin, CommandLine& line) {
  const auto apply = [&](auto& options, auto finish) {
    options.source.means_cluster = is_plugin;
    line.ignores_unknown_names = options.view.ignore_not_found;
    return finish(get, options);
  };
  if (line.command == "top") return apply(line.top, ApplyToTop);
  if (line.command == "history") return apply(line.history, ApplyToHistory);
  if (line.command == "events") return apply(line.events, ApplyToEvents);
  if (line.command == "recommend") return apply(line.recommend, ApplyToRecommend);
  return absl::OkStatus();
}

// Names the CRISTAT_ variables that no flag has. Leaves out their values, which may be secrets.
std::string DescribeUnknownVariables(const std::vector<CommandHelp>& help) {
  std::vector<std::string> known;
  for (const CommandHelp& command : help) {
    for (const FlagHelp& flag : command.flags) known.push_back(flag.variable);
  }
  std::vector<std::string> unknown;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string name = NameIn(*entry);
    if (!name.starts_with("CRISTAT_") || std::ranges::count(known, name) > 0) continue;
    unknown.push_back(absl::StrCat(name, " has no effect", Suggestion(name, known)));
  }
  return absl::StrJoin(unknown, "; ");
}

}  // namespace

absl::StatusOr<CommandLine> ParseCommandLine(int argc, char** argv) {
  // kubectl runs the program of this name for `kubectl cristat`.
  const bool is_plugin = argc > 0 && absl::EndsWith(argv[0], "kubectl-cristat");
  CLI::App app("Container stats for kubelet, crictl, metrics-server and Prometheus.",
               is_plugin ? "kubectl cristat" : "cristat");
  app.set_version_flag("--version", absl::StrCat("cristat ", kVersion));
  app.require_subcommand(0, 1);
  CommandLine line;
  std::deque<CommandHelp> help;
  // CLI11 applies the variables of every command, so two must not share a value.
  std::map<std::string, NodeOptions> nodes;
  GetFlags get;

  CommandFlags serve(app, help, "serve", "Run the agent");
  AddServeFlags(serve, line.serve);
  AddNodeFlags(serve, nodes["serve"]);
  AddSystemFlags(serve, nodes["serve"].system_cgroups);

  CommandFlags apiserver(app, help, "apiserver",
                         "Serve the cluster's metrics APIs from what the agents push");
  AddApiServerFlags(apiserver, line.apiserver);

  CommandFlags top(app, help, "top", "Watch a node or a cluster, its pods and their containers");
  AddTopFlags(top, line.top, get);
  AddNodeFlags(top, nodes["top"]);

  CommandFlags history(app, help, "history", "Show what the pods used, from the recording");
  AddHistoryFlags(history, line.history, get);

  CommandFlags events(app, help, "events", "List the recorded OOM kills, exits and other events");
  AddEventsFlags(events, line.events, get);

  CommandFlags recommend(app, help, "recommend", "Say what each workload should request, and why");
  AddRecommendFlags(recommend, line.recommend, get);

  CommandFlags check(app, help, "check",
                     "Say whether this node is ready, and what to do if it is not");
  AddOutputFlag(check, line.check.output, "json prints one document", {"text", "json"});
  AddAgentFlag(check, line.check.agent);
  AddNodeFlags(check, nodes["check"]);

  const CommandFlags metrics(app, help, "metrics", "Print the reference of all metrics");
  CommandFlags manual(app, help, "manual", "Print the man page");
  AddOutputFlag(manual, line.manual_format, "markdown prints only the tables of flags",
                {"roff", "markdown"});
  CommandFlags(app, help, "completion", "Print a shell's completion script")
      .Declare({.type = "SHELL", .text = "the shell", .choices = {"bash", "zsh", "fish"}},
               line.shell);

  line.help.assign(help.begin(), help.end());
  absl::StatusOr<std::vector<std::string>> arguments =
      NormalizeArguments(std::span(argv, argc).subspan(std::min(argc, 1)), line.help);
  if (!arguments.ok()) return arguments.status();
  std::ranges::reverse(*arguments);  // CLI11 takes a vector from its back.
  try {
    app.parse(*std::move(arguments));
  } catch (const CLI::Success& help_or_version) {
    app.exit(help_or_version);
    return CommandLine();
  } catch (const CLI::ExtrasError&) {
    const auto chosen = std::ranges::find_if(
        line.help, [&](const CommandHelp& command) { return app.got_subcommand(command.name); });
    return absl::InvalidArgumentError(
        DescribeUnexpected(app.remaining(/*recurse=*/true),
                           chosen == line.help.end() ? nullptr : &*chosen, line.help));
  } catch (const CLI::ParseError& error) {
    return absl::InvalidArgumentError(absl::StrCat(error.what(), " (see --help)"));
  }
  if (app.get_subcommands().empty()) return absl::InvalidArgumentError(kExpectedCommand);
  const CLI::App& command = *app.get_subcommands().front();
  line.command = command.get_name();
  line.node = nodes[line.command];
  const CLI::Option* fold = command.get_option_no_throw("--fold");
  get.has_fold |= fold != nullptr && fold->count() > 0;
  if (absl::Status status = ApplyToCommand(get, is_plugin, line); !status.ok()) return status;
  line.unknown_variables = DescribeUnknownVariables(line.help);
  return line;
}

}  // namespace cristat
