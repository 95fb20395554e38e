#include "procfs/tcp.h"

#include <algorithm>

#include "absl/strings/strip.h"

namespace cristat::procfs {
namespace {

void Assign(absl::string_view key, absl::string_view value,
            std::initializer_list<KeyedField> fields) {
  const auto* field = std::ranges::find(fields, key, &KeyedField::key);
  if (field != fields.end()) *field->value = ParseCount(value);
}

// A table is two lines that begin with its title: one of names, and one of values.
void ParseTable(absl::string_view text, absl::string_view title,
                std::initializer_list<KeyedField> fields) {
  while (!text.empty()) {
    absl::string_view names = TakeLine(text);
    if (!absl::ConsumePrefix(&names, title)) continue;
    absl::string_view values = TakeLine(text);
    if (!absl::ConsumePrefix(&values, title)) return;
    while (!names.empty()) Assign(TakeWord(names), TakeWord(values), fields);
    return;
  }
}

}  // namespace

std::optional<TcpCounters> ParseTcpCounters(absl::string_view text) {
  TcpCounters tcp;
  ParseTable(text, "Tcp:",
             {{"ActiveOpens", &tcp.active_opens},
              {"PassiveOpens", &tcp.passive_opens},
              {"CurrEstab", &tcp.established},
              {"InSegs", &tcp.received_segments},
              {"OutSegs", &tcp.sent_segments},
              {"RetransSegs", &tcp.retransmitted_segments}});
  return tcp.received_segments ? std::optional(tcp) : std::nullopt;
}

ListenCounters ParseListenCounters(absl::string_view text) {
  ListenCounters listen;
  ParseTable(text,
             "TcpExt:", {{"ListenOverflows", &listen.overflows}, {"ListenDrops", &listen.drops}});
  return listen;
}

// Sample: "sockets: used 21".
Count ParseSocketsInUse(absl::string_view text) {
  absl::string_view line = TakeLine(text);
  return absl::ConsumePrefix(&line, "sockets: used") ? TakeCount(line) : std::nullopt;
}

// Sample: "TCP: inuse 5 orphan 0 tw 2 alloc 9 mem 1". Only inuse and tw are the namespace's own.
TcpSockets ParseTcpSockets(absl::string_view text) {
  TcpSockets sockets;
  for (absl::string_view line : Lines(text)) {
    const absl::string_view protocol = TakeWord(line);
    while ((protocol == "TCP:" || protocol == "TCP6:") && !line.empty()) {
      const absl::string_view key = TakeWord(line);
      Assign(key, TakeWord(line), {{"inuse", &sockets.in_use}, {"tw", &sockets.time_wait}});
    }
  }
  return sockets;
}

}  // namespace cristat::procfs
