#include "agent/history/wire/reply.h"

#include "agent/base/text.h"

namespace cristat::query {

void Encode(const ReplyHead& head, v1::Reply& message) {
  const Coverage& coverage = head.coverage;
  message.set_now_ms(coverage.now.time_since_epoch() / 1ms);
  if (coverage.ledger_since) message.set_ledger_since(ToUnixSeconds(*coverage.ledger_since));
  if (head.extent) {
    message.set_recorded_since(ToUnixSeconds(head.extent->all.since));
    message.set_figures_since(ToUnixSeconds(head.extent->figures_since));
    message.set_recorded_until(ToUnixSeconds(head.extent->all.until));
  }
  for (const Gap& gap : coverage.gaps) {
    v1::Reply::Gap& added = *message.add_gaps();
    added.set_since(ToUnixSeconds(gap.span.since));
    added.set_until(ToUnixSeconds(gap.span.until));
    added.set_node(gap.node);
    added.set_cause(gap.cause);
    added.set_namespace_name(gap.namespace_name);
    added.mutable_workload()->set_kind(gap.workload.kind);
    added.mutable_workload()->set_name(gap.workload.name);
    added.set_pod(gap.pod);
    added.set_is_temporary(gap.is_temporary);
    added.set_may_hide_oom_kill(gap.may_hide_oom_kill);
  }
  for (const auto& [name, node] : head.missing_nodes) {
    v1::Reply::MissingNode& added = *message.add_missing_nodes();
    added.set_name(name);
    added.set_message(node.message);
    added.set_is_temporary(node.is_temporary);
    added.set_is_unsupported(node.is_unsupported);
  }
}

ReplyHead Decode(const v1::Reply& message) {
  ReplyHead head{{FromUnixSeconds(message.now_ms() / 1000) + message.now_ms() % 1000 * 1ms}};
  if (message.has_ledger_since()) {
    head.coverage.ledger_since = FromUnixSeconds(message.ledger_since());
  }
  if (message.has_recorded_since()) {
    const WallTime until = FromUnixSeconds(message.recorded_until());
    head.extent = {.all = {FromUnixSeconds(message.recorded_since()), until},
                   .newest = until,
                   .figures_since = FromUnixSeconds(message.figures_since())};
  }
  for (const v1::Reply::Gap& gap : message.gaps()) {
    head.coverage.gaps.push_back(
        {.span = {FromUnixSeconds(gap.since()), FromUnixSeconds(gap.until())},
         .node = ValidUtf8(gap.node()),
         .cause = ValidUtf8(gap.cause()),
         .namespace_name = ValidUtf8(gap.namespace_name()),
         .workload = {ValidUtf8(gap.workload().kind()), ValidUtf8(gap.workload().name())},
         .pod = ValidUtf8(gap.pod()),
         .is_temporary = gap.is_temporary(),
         .may_hide_oom_kill = gap.may_hide_oom_kill()});
  }
  for (const v1::Reply::MissingNode& node : message.missing_nodes()) {
    head.missing_nodes[ValidUtf8(node.name())] = {ValidUtf8(node.message()), node.is_temporary(),
                                                  node.is_unsupported()};
  }
  return head;
}

}  // namespace cristat::query
