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

namespace cristat {
namespace {

constexpr const char* kTimes = "this time, such as 10m or 03:12";

// Where a table always has all its columns, kubectl's `-o wide` is the same.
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
      if (flag.name == "output" && std::ranges::count(flag.choices, "wide") == 0)
        option->transform(WideAsTable);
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
  flags.Declare("namespace,n", "NAME", o.namespace_name, "list only this namespace");
  flags.Declare("selector,l", "SELECTOR", o.selector,
                "list only the pods with these labels, such as app=web,tier!=db");
  AddGetFlags(flags, get, o);
}

void AddFilterFlags(Flags& flags, ViewFlags& o, GetFlags& get) {
  flags.Declare("filter", "TEXT", o.filter,
                "list only what has this in its NAMESPACE/POD/CONTAINER");
  flags.Declare("no-headers", "", o.no_headers, "print a table's rows alone");
  AddPodFlags(flags, o, get);
}

void AddViewFlags(Flags& flags, ViewFlags& o, GetFlags& get, std::span<const table::Column> columns,
                  const std::vector<std::string>& more_folds = {}) {
  std::vector<std::string> folds(std::begin(table::kFoldNames), std::end(table::kFoldNames));
  folds.insert(folds.end(), more_folds.begin(), more_folds.end());
  flags.Declare("sort", "COLUMN", o.sort, "sort by this column, largest first", SortNames(columns));
  flags.Declare("sort-by", "COLUMN", get.sort_by, "the same as --sort");
  flags.Declare("reverse", "", o.reverse, "sort the other way round");
  flags.Declare("fold", "LEVEL", o.fold, "the finest level to list", folds);
  flags.Declare("containers", "", get.has_fold, "list containers, whatever kind is named");
  AddFilterFlags(flags, o, get);
}

void AddOutputFlag(Flags& flags, std::string& output, const char* text,
                   const std::vector<std::string>& formats) {
  flags.Declare("output,o", "FORMAT", output, text, formats);
}

// No variable sets these flags, because the agent's would change what a command in its pod reads.
void AddSourceFlags(Flags& flags, SourceFlags& o) {
  flags.Group("A cluster");
  flags.Declare("all-namespaces,A", "", o.all_namespaces, "ask a cluster about all namespaces");
  flags.Declare("node", "NAME", o.node, "ask only this node of a cluster");
  AddKubectlOptions(flags, o.kubectl);
  flags.Group("This machine");
  flags.Declare("record-dir", "FOLDER", o.record_dir,
                "read this recording, such as a copy, and not the agent's");
  AddAgentFlag(flags, o.agent);
}

void AddTopFlags(Flags& flags, TopOptions& o, GetFlags& get) {
  flags.Declare("once", "", o.once, "print one table and end, as it does in a pipe");
  flags.Declare("watch,w", "", o.view.watch, "print a table or a JSON line each second");
  AddOutputFlag(flags, o.output, "json prints one document and ends", {"table", "json"});
  AddViewFlags(flags, o.view, get, table::TopColumns());
  flags.Declare("at", "TIME", o.at, absl::StrCat("replay from ", kTimes));
  AddSourceFlags(flags, o.source);
}

void AddRangeFlags(Flags& flags, RangeFlags& o, const char* by_default) {
  flags.Declare("since", "TIME", o.since, absl::StrCat("begin at ", kTimes, "; ", by_default));
  flags.Declare("until", "TIME", o.until, "end at this time");
}

void AddStartUpFlag(Flags& flags, std::string& start_up) {
  flags.Declare("start-up", "LENGTH", start_up, "how long a container counts as starting");
}

void AddHistoryFlags(Flags& flags, HistoryOptions& o, GetFlags& get) {
  AddRangeFlags(flags, o.range,
                "if not given, 15 minutes before the end, or a day with --fold revision");
  flags.Declare(
      "step", "LENGTH", o.step,
      "the time of one bar or line, such as 1s or 5m; chosen to suit the range if not given");
  AddOutputFlag(
      flags, o.output,
      "a table sums up the range, wide never fits it to the screen, and the others have each step",
      {"table", "wide", "csv", "json", "openmetrics"});
  AddViewFlags(flags, o.view, get, table::HistoryColumns(), {"revision"});
  AddStartUpFlag(flags, o.start_up);
  AddSourceFlags(flags, o.source);
}

void AddEventsFlags(Flags& flags, HistoryOptions& o, GetFlags& get) {
  AddRangeFlags(flags, o.range,
                "if not given, all are listed, or with --follow the last 15 minutes");
  flags.Declare("follow,f", "", o.view.watch, "go on to print new events as they come");
  flags.Declare("watch,w", "", o.view.watch, "the same as --follow");
  flags.Declare("watch-only", "", get.watch_only, "print only new events");
  flags.Declare("types", "LIST", get.types, "list only Warning or Normal events");
  flags.Declare("warnings", "", get.warnings, "the same as --types Warning");
  flags.Declare("kind", "LIST", get.kinds, "list only these kinds, such as oom-kill,exit");
  flags.Declare("cause", "LIST", get.causes,
                "list only the exits of these causes, such as crash,evicted");
  flags.Declare("for", "NAME", get.for_object, "the same as NAME, as for kubectl events");
  flags.Declare("sort-by", "FIELD", get.sort_by,
                "a time, such as .lastTimestamp, which is their order anyway");
  AddOutputFlag(flags, o.output, "json prints a line for each event", {"table", "json"});
  AddFilterFlags(flags, o.view, get);
  AddSourceFlags(flags, o.source);
}

void AddWhyFlags(Flags& flags, WhyOptions& o, GetFlags& get) {
  flags.Declare("at", "TIME", o.at, absl::StrCat("look at the minutes around ", kTimes));
  AddRangeFlags(flags, o.range, "an hour before the end if not given");
  AddStartUpFlag(flags, o.start_up);
  AddOutputFlag(flags, o.output = "text", "json prints one document", {"text", "json"});
  AddPodFlags(flags, o.view, get);
  AddSourceFlags(flags, o.source);
}

void AddRecommendFlags(Flags& flags, RecommendOptions& o, GetFlags& get) {
  AddRangeFlags(flags, o.range, "a week before the end if not given");
  flags.Declare("min-history", "LENGTH", o.min_history,
                "give no advice on a container with less history than this");
  AddStartUpFlag(flags, o.start_up);
  AddOutputFlag(flags, o.output,
                "wide never fits the table to the screen, script prints kubectl commands, and yaml "
                "the amounts for a chart or a manifest",
                {"table", "wide", "json", "yaml", "script"});
  AddPodFlags(flags, o.view, get);
  AddSourceFlags(flags, o.source);
}

// Turns kubectl's names and flags into the command's own options.
absl::Status ApplyToCommand(const GetFlags& get, bool is_plugin, CommandLine& line) {
  const auto apply = [&](auto& options, auto finish) {
    options.source.means_cluster = is_plugin;
    options.is_wide = options.output == "wide";
    if (options.is_wide) options.output = "table";
    line.ignores_unknown_names = options.view.ignore_not_found;
    return finish(get, options);
  };
  if (line.command == "top") return apply(line.top, ApplyToTop);
  if (line.command == "history") return apply(line.history, ApplyToHistory);
  if (line.command == "events") return apply(line.events, ApplyToEvents);
  if (line.command == "why") return apply(line.why, ApplyToWhy);
  if (line.command == "recommend") return apply(line.recommend, ApplyToRecommend);
  return absl::OkStatus();
}

// A variable of the node's flags says nothing here, since an agent's pod has those for all
// commands.
absl::Status ChooseWhatToCheck(const CLI::App& command, bool is_plugin, CheckOptions& options) {
  const bool names_cluster =
      !options.kubectl.Arguments().empty() || !options.namespace_name.empty();
  const auto names_node = [](const CLI::Option* option) {
    const std::string& variable = option->get_envname();
    return option->count() > 0 && !variable.empty() && std::getenv(variable.c_str()) == nullptr;
  };
  const std::vector<const CLI::Option*> for_node = command.get_options(names_node);
  if (names_cluster && !for_node.empty()) {
    return absl::InvalidArgumentError(for_node.front()->get_name() +
                                      " is for a node, and cannot go with the flags for a cluster");
  }
  options.means_cluster = names_cluster || (is_plugin && for_node.empty());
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

  CommandFlags why(app, help, "why",
                   "Say what went wrong with a pod, a workload or a node, and why");
  AddWhyFlags(why, line.why, get);

  CommandFlags recommend(app, help, "recommend", "Say what each workload should request, and why");
  AddRecommendFlags(recommend, line.recommend, get);

  CommandFlags check(
      app, help, "check",
      "Say whether this node or a whole install is ready, and what to do if it is not");
  AddOutputFlag(check, line.check.output, "json prints one document", {"text", "json"});
  AddAgentFlag(check, line.check.agent);
  check.Group("A cluster");
  check.Declare("namespace,n", "NAME", line.check.namespace_name,
                "check only the metrics of this namespace's applications");
  AddKubectlOptions(check, line.check.kubectl);
  AddNodeFlags(check, nodes["check"]);

  const CommandFlags metrics(app, help, "metrics", "Print the reference of all metrics");
  CommandFlags manual(app, help, "manual", "Print the man page");
  AddOutputFlag(manual, line.manual_format, "markdown prints only the tables of flags",
                {"roff", "markdown"});
  CommandFlags(app, help, "completion", "Print a shell's completion script")
      .Declare("", "SHELL", line.shell, "the shell", {"bash", "zsh", "fish"});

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
  if (line.command == "check") {
    if (absl::Status status = ChooseWhatToCheck(command, is_plugin, line.check); !status.ok())
      return status;
  }
  line.unknown_variables = DescribeUnknownVariables(line.help);
  return line;
}

}  // namespace cristat
