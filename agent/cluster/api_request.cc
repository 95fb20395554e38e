#include "agent/cluster/api_request.h"

#include <algorithm>
#include <span>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "agent/net/errors.h"
#include "agent/net/target.h"

namespace cristat::cluster {
namespace {

// A longer selector would take a noticeable time to apply to every pod of a large cluster.
constexpr size_t kMaxSelectorBytes = 8 << 10;

template <typename Selector>
absl::Status ReadSelector(absl::string_view query, const char* name, Selector& selector) {
  const std::optional<std::string> text = net::QueryValue(query, name);
  absl::StatusOr<Selector> parsed = !text ? absl::InvalidArgumentError("a % lacks its two digits")
                                    : text->size() > kMaxSelectorBytes
                                        ? absl::InvalidArgumentError("it is longer than 8 KiB")
                                        : Selector::Parse(*text);
  if (!parsed.ok()) return net::Annotate(name, parsed.status());
  selector = *std::move(parsed);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<FieldSelector> FieldSelector::Parse(absl::string_view text) {
  FieldSelector selector;
  for (const absl::string_view term : absl::StrSplit(text, ',', absl::SkipEmpty())) {
    absl::string_view rest = term;
    const bool is_namespace = absl::ConsumePrefix(&rest, "metadata.namespace");
    const bool is_known = is_namespace || absl::ConsumePrefix(&rest, "metadata.name");
    const bool wants_equal = absl::ConsumePrefix(&rest, "==") || absl::ConsumePrefix(&rest, "=");
    if (!is_known || (!wants_equal && !absl::ConsumePrefix(&rest, "!="))) {
      return absl::InvalidArgumentError(
          absl::StrCat("expected metadata.name or metadata.namespace, and then = or !=, in \"",
                       term.substr(0, 64), "\""));
    }
    selector.terms_.push_back({!is_namespace, wants_equal, std::string{rest}});
  }
  return selector;
}

bool FieldSelector::Matches(absl::string_view namespace_name, absl::string_view name) const {
  return std::ranges::all_of(terms_, [&](const Term& term) {
    return ((term.is_name ? name : namespace_name) == term.value) == term.wants_equal;
  });
}

std::string FieldSelector::OnlyName() const {
  const auto term =
      std::ranges::find_if(terms_, [](const Term& t) { return t.is_name && t.wants_equal; });
  return term == terms_.end() ? "" : term->value;
}

kube::Action ActionOf(const net::Request& request) {
  const std::vector<std::string> all = absl::StrSplit(request.path, '/', absl::SkipEmpty());
  if (all.size() < 4 || all[0] != "apis") {
    return {.verb = request.is_post ? "post" : "get", .path = request.path};
  }
  kube::Action action{
      .verb = request.is_post ? "create" : "get", .group = all[1], .version = all[2]};
  std::span<const std::string> parts = std::span(all).subspan(3);
  if (parts[0] == "namespaces" && parts.size() > 1) action.namespace_name = parts[1];
  if (parts[0] == "namespaces" && parts.size() > 2) parts = parts.subspan(2);
  action.resource = parts[0];
  if (parts.size() > 1) action.name = parts[1];
  // No route has more parts, and with them the subresource matches none.
  if (parts.size() > 2) action.subresource = absl::StrJoin(parts.subspan(2), "/");
  if (request.is_post || !action.name.empty()) return action;
  const std::string watch = net::QueryValue(request.query, "watch").value_or("");
  action.verb =
      watch.empty() || watch == "0" || absl::EqualsIgnoreCase(watch, "false") ? "list" : "watch";
  if (FieldSelector fields; ReadSelector(request.query, "fieldSelector", fields).ok()) {
    action.name = fields.OnlyName();
  }
  return action;
}

absl::StatusOr<ApiRequest> ApiRequest::Parse(kube::Action action, const net::Request& request) {
  ApiRequest parsed{std::move(action)};
  absl::Status status = ReadSelector(request.query, "labelSelector", parsed.labels);
  status.Update(ReadSelector(request.query, "metricLabelSelector", parsed.metric_labels));
  status.Update(ReadSelector(request.query, "fieldSelector", parsed.fields));
  if (!status.ok()) return status;
  const std::vector<absl::string_view> preferred =
      absl::StrSplit(absl::string_view(request.accept).substr(0, request.accept.find(',')), ';');
  parsed.wants_table =
      std::ranges::count(preferred, "as=Table") > 0 && std::ranges::count(preferred, "v=v1") > 0;
  const std::optional<std::string> included = net::QueryValue(request.query, "includeObject");
  if (included == "Object") {
    parsed.row_object = RowObject::kWhole;
  } else if (included == "None") {
    parsed.row_object = RowObject::kNone;
  } else if (parsed.wants_table && included != "" && included != "Metadata") {
    return absl::InvalidArgumentError("includeObject: expected None, Metadata or Object");
  }
  return parsed;
}

}  // namespace cristat::cluster
