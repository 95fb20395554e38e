#include "agent/cli/get_flags.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "agent/base/blame_flag.h"
#include "agent/base/text.h"
#include "agent/net/errors.h"

namespace cristat {
namespace {

// --help leaves out the flags of this group.
constexpr const char* kHiddenGroup = "";

// The flags of `kubectl options` that take a value and are only passed on, with their placeholders.
constexpr std::pair<absl::string_view, const char*> kKubectlOptions[] = {
    {"as", "NAME"},
    {"as-group", "NAME"},
    {"as-uid", "UID"},
    {"as-user-extra", "KEY=VALUE"},
    {"cache-dir", "FOLDER"},
    {"certificate-authority", "FILE"},
    {"client-certificate", "FILE"},
    {"client-key", "FILE"},
    {"cluster", "NAME"},
    {"kuberc", "FILE"},
    {"log-flush-frequency", "LENGTH"},
    {"password", "PASSWORD"},
    {"profile", "NAME"},
    {"profile-output", "FILE"},
    {"server,s", "URL"},
    {"tls-server-name", "NAME"},
    {"token", "TOKEN"},
    {"user", "NAME"},
    {"username", "NAME"},
    {"v,v", "LEVEL"},
    {"vmodule", "LIST"}};

bool MeansNamespaces(absl::string_view word) {
  const std::string typed = absl::AsciiStrToLower(word);
  return typed == "ns" || typed == "namespace" || typed == "namespaces";
}

// Returns nothing unless each word of a list such as "deploy,sts" is a kind.
std::vector<std::string> KindsIn(absl::string_view list) {
  std::vector<std::string> kinds;
  for (const absl::string_view word : absl::StrSplit(list, ',')) {
    kinds.push_back(MeansNamespaces(word) ? "Namespace" : word == "all" ? "Pod" : ParseKind(word));
    if (kinds.back().empty()) return {};
  }
  return kinds;
}

// An object without a name stands for all of its kind.
absl::StatusOr<std::vector<Workload>> ParseObjects(std::span<const std::string> words) {
  std::vector<Workload> objects;
  if (words.empty() || (words.size() == 1 && words[0].empty())) return objects;
  const std::vector<std::string> kinds = KindsIn(words[0]);
  for (const std::string& kind : kinds) {
    if (words.size() == 1) objects.push_back({kind, ""});
  }
  for (const std::string& word : words.subspan(kinds.empty() ? 0 : 1)) {
    const std::pair<std::string, std::string> parts = absl::StrSplit(word, absl::MaxSplits('/', 1));
    const absl::StatusOr<Workload> named = MeansNamespaces(parts.first) && !parts.second.empty()
                                               ? Workload{"Namespace", parts.second}
                                               : ParseObjectName(word);
    if (!named.ok()) return net::Annotate(word, named.status());
    if (absl::ascii_isdigit(word[0]) && absl::StrContains(word, ':')) {
      return absl::InvalidArgumentError(word + " is no name; put a time with spaces in quotes");
    }
    if (kinds.empty() || absl::StrContains(word, '/')) {
      objects.push_back(*named);
      continue;
    }
    if (kinds.size() > 1)
      return absl::InvalidArgumentError("give each name its kind, as in deploy/web sts/db");
    objects.push_back({kinds[0], word});
  }
  return objects;
}

absl::Status ApplyObjects(std::vector<Workload> objects, bool has_fold, ViewFlags& view,
                          SourceFlags& source) {
  const auto is_place = [](const Workload& object) {
    return object.kind == "Node" || object.kind == "Namespace";
  };
  if (objects.empty()) return absl::OkStatus();
  if (objects.size() > 1 && std::ranges::any_of(objects, is_place)) {
    return absl::InvalidArgumentError("name one node or one namespace at a time");
  }
  const auto [kind, name] = objects[0];
  if (kind == "Namespace") {
    view.namespace_name = name;
    source.means_cluster |= source.all_namespaces;
    source.all_namespaces = name.empty() && source.means_cluster;
    if (name.empty() && !has_fold) view.fold = "namespace";
  } else if (kind == "Node" && name.empty()) {
    view.namespace_name.clear();  // kubectl ignores it for nodes.
    view.fold = "node";
  } else if (objects.size() == 1 && !name.empty()) {
    view.name = absl::StrCat(absl::AsciiStrToLower(kind), "/", name);
  } else if (std::ranges::count(objects, Workload{"Pod", ""}) == 0) {
    view.any_of = std::move(objects);
    if (name.empty() && !has_fold) view.fold = "workload";
  }
  return absl::OkStatus();
}

absl::Status ApplyFieldSelector(const std::string& selector, std::vector<Workload>& objects,
                                ViewFlags& view, SourceFlags& source) {
  for (const absl::string_view term : absl::StrSplit(selector, ',', absl::SkipEmpty())) {
    const std::pair<std::string, absl::string_view> parts =
        absl::StrSplit(term, absl::MaxSplits('=', 1));
    const std::string& field = parts.first;
    const std::string value{absl::StripPrefix(parts.second, "=")};
    const bool has_name = !objects.empty() && !objects[0].name.empty();
    const auto is_free = [&](const std::string& flag) {
      return !value.empty() && (flag.empty() || flag == value);
    };
    if (field == "spec.nodeName" && is_free(source.node)) {
      source.node = value;
    } else if ((field == "metadata.namespace" || field == "involvedObject.namespace") &&
               is_free(view.namespace_name)) {
      view.namespace_name = value;
      source.means_cluster |= std::exchange(source.all_namespaces, false);
    } else if ((field == "metadata.name" || field == "involvedObject.name") && !has_name &&
               !value.empty()) {
      if (objects.empty()) objects.push_back({"Pod", ""});
      for (Workload& object : objects) object.name = value;
    } else if (field == "involvedObject.kind" && !ParseKind(value).empty() &&
               (objects.empty() || objects[0].kind == "Pod")) {
      objects.resize(1);
      objects[0].kind = ParseKind(value);
    } else {
      return BlameFlag(
          "--field-selector", term,
          absl::InvalidArgumentError("expected spec.nodeName, metadata.namespace or metadata.name, "
                                     "with = and a value that nothing else gives"));
    }
  }
  return absl::OkStatus();
}

absl::Status ApplySelection(const GetFlags& get, ViewFlags& view, SourceFlags& source) {
  absl::StatusOr<std::vector<Workload>> objects = ParseObjects(get.names);
  if (!objects.ok()) return objects.status();
  absl::Status status = ApplyFieldSelector(get.field_selector, *objects, view, source);
  return status.ok() ? ApplyObjects(*std::move(objects), get.has_fold, view, source) : status;
}

absl::Status ApplySortBy(const GetFlags& get, std::span<const table::Column> columns,
                         ViewFlags& view) {
  if (get.sort_by.empty()) return absl::OkStatus();
  const std::vector<std::string> names = SortNames(columns);
  view.sort = absl::StrContains(get.sort_by + "}", "metadata.name}") ? "name" : get.sort_by;
  if (std::ranges::count(names, view.sort) > 0) return absl::OkStatus();
  return BlameFlag("--sort-by", get.sort_by,
                   absl::InvalidArgumentError("expected one of " + absl::StrJoin(names, ", ")));
}

// Takes a name in any case and without its dashes, as Kubernetes' own reasons are written.
absl::Status ReadNames(const char* flag, const std::vector<std::string>& lists,
                       const std::vector<std::string>& known, std::set<std::string>& names) {
  const auto letters = [](absl::string_view name) {
    return absl::StrReplaceAll(absl::AsciiStrToLower(name), {{"-", ""}, {"_", ""}});
  };
  for (const absl::string_view typed : ListItems(lists)) {
    const auto found = std::ranges::find(known, letters(typed), letters);
    if (found == known.end()) {
      return BlameFlag(flag, typed,
                       absl::InvalidArgumentError("expected any of " + absl::StrJoin(known, ", ")));
    }
    names.insert(*found);
  }
  return absl::OkStatus();
}

}  // namespace

void AddKubectlOptions(Flags& flags, remote::KubectlFlags& kubectl) {
  flags.Declare("kubeconfig", "FILE", kubectl.kubeconfig, "ask the cluster of this file");
  flags.Declare("context", "NAME", kubectl.context,
                "ask the cluster of this context; all other flags of `kubectl options` work too");
  flags.Group(kHiddenGroup);
  const std::string text = "as for kubectl";
  flags.Declare("request-timeout", "LENGTH", kubectl.request_timeout, text);
  for (const auto& [names, type] : kKubectlOptions) {
    flags.Declare(names, type, kubectl.values[std::string{names.substr(0, names.find(','))}], text);
  }
  for (const char* name : {"disable-compression", "insecure-skip-tls-verify",
                           "match-server-version", "warnings-as-errors"}) {
    flags.Declare(name, "", kubectl.switches[name], text);
  }
}

void AddGetFlags(Flags& flags, GetFlags& get, ViewFlags& view) {
  flags.Declare("", "NAME", get.names,
                "list only these, such as pod web-1, deploy/web, node/a or nodes");
  flags.Declare("field-selector", "SELECTOR", get.field_selector,
                "select by spec.nodeName, metadata.namespace or metadata.name");
  flags.Declare("ignore-not-found", "", view.ignore_not_found,
                "succeed although a name is unknown");
  flags.Group(kHiddenGroup);
  const std::string text = "has no effect";
  flags.Declare("chunk-size", "COUNT", get.ignored_value, text);
  for (const char* name :
       {"allow-missing-template-keys", "server-print", "show-kind", "show-managed-fields"}) {
    flags.Declare(name, "", get.ignored_switch, text);
  }
  flags.Group("Options");
}

absl::Status ApplyToTop(const GetFlags& get, TopOptions& options) {
  absl::Status status = ApplySortBy(get, table::TopColumns(), options.view);
  return status.ok() ? ApplySelection(get, options.view, options.source) : status;
}

absl::Status ApplyToHistory(const GetFlags& get, HistoryOptions& options) {
  absl::Status status = ApplySortBy(get, table::HistoryColumns(), options.view);
  return status.ok() ? ApplySelection(get, options.view, options.source) : status;
}

absl::Status ApplyToEvents(GetFlags get, HistoryOptions& options) {
  if (!get.sort_by.empty() && !absl::StrContains(absl::AsciiStrToLower(get.sort_by), "time")) {
    return BlameFlag("--sort-by", get.sort_by,
                     absl::InvalidArgumentError("events are listed only by time"));
  }
  if (!get.for_object.empty()) get.names.push_back(get.for_object);
  std::vector<absl::string_view> other_fields;
  for (const absl::string_view term : absl::StrSplit(get.field_selector, ',')) {
    if (absl::StartsWith(term, "type=")) {
      get.types.emplace_back(term.substr(term.rfind('=') + 1));
    } else if (term == "type!=Normal" || term == "type!=Warning") {
      get.types.emplace_back(term == "type!=Normal" ? "Warning" : "Normal");
    } else {
      other_fields.push_back(term);
    }
  }
  get.field_selector = absl::StrJoin(other_fields, ",");
  absl::Status status = ReadNames("--kind", get.kinds, AllNames<EventKind>(), options.kinds);
  status.Update(ReadNames("--cause", get.causes, AllNames<Cause>(), options.causes));
  if (!status.ok()) return status;
  if (get.warnings) get.types.emplace_back("Warning");
  const std::vector<absl::string_view> types = ListItems(get.types);
  options.shows_warnings = options.shows_normal = types.empty();
  for (const absl::string_view type : types) {
    const bool is_warning = absl::EqualsIgnoreCase(type, "Warning");
    if (!is_warning && !absl::EqualsIgnoreCase(type, "Normal")) {
      return BlameFlag("--types", type, absl::InvalidArgumentError("expected Warning or Normal"));
    }
    (is_warning ? options.shows_warnings : options.shows_normal) = true;
  }
  options.view.watch |= get.watch_only;
  if (get.watch_only && options.range.since.empty()) options.range.since = "now";
  return ApplySelection(get, options.view, options.source);
}

absl::Status ApplyToWhy(const GetFlags& get, WhyOptions& options) {
  absl::Status status = ApplySelection(get, options.view, options.source);
  if (options.view.any_of.empty() && options.view.fold != "node") return status;
  return absl::InvalidArgumentError(
      "why takes one name, such as web-1, deploy/web or node/a, or none for all pods");
}

absl::Status ApplyToRecommend(const GetFlags& get, RecommendOptions& options) {
  absl::Status status = ApplySelection(get, options.view, options.source);
  if (options.view.any_of.empty() && options.view.fold != "node") return status;
  return absl::InvalidArgumentError(
      "recommend takes one name, such as deploy/web, or none for all workloads");
}

}  // namespace cristat
