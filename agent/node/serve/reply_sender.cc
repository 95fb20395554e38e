#include "agent/node/serve/reply_sender.h"

#include <google/protobuf/io/coded_stream.h>

#include "absl/strings/str_cat.h"
#include "agent/base/problems.h"

namespace cristat::serve {
namespace {

// The reply to a call that changes something is smaller than this, so none is ever refused.
constexpr size_t kSmallReplyBytes = 4 << 10;
constexpr Duration kReplyReadTimeout = 5s;
constexpr size_t kStreamMessageSize = 1 << 20;

// Returns the size of the whole items of a list, from `offset` on, that make one message.
size_t NextStreamMessage(const std::string& list, size_t offset) {
  google::protobuf::io::CodedInputStream in(reinterpret_cast<const uint8_t*>(list.data() + offset),
                                            static_cast<int>(list.size() - offset));
  int size = 0;
  while (static_cast<size_t>(in.CurrentPosition()) < kStreamMessageSize) {
    // What is not a list of messages goes in one piece.
    if ((in.ReadTag() & 7) != 2 || !in.ReadVarintSizeAsInt(&size) || !in.Skip(size)) {
      return list.size() - offset;
    }
  }
  return in.CurrentPosition();
}

}  // namespace

grpc::ByteBuffer Borrow(const SharedBytes& bytes, size_t offset, size_t size) {
  const grpc::Slice slice(
      const_cast<char*>(bytes->data() + offset), size,
      [](void* owner) { delete static_cast<SharedBytes*>(owner); }, new SharedBytes(bytes));
  return {&slice, 1};
}

grpc::Status ReplySender::Refusal() {
  return {grpc::RESOURCE_EXHAUSTED, "cristat holds too many replies that nobody reads"};
}

ReplySender::Reservation ReplySender::Reserve(Call& call, size_t bytes) {
  const auto amount = static_cast<int64_t>(bytes);
  if (bytes > kSmallReplyBytes && !MakeRoom(*call.connection, amount)) {
    ++counts_.refused;
    return nullptr;
  }
  const auto place =
      unread_.insert(unread_.end(), {&call, MonoNow(), ScopedCount(bytes_, amount),
                                     ScopedCount(call.connection->reply_bytes, amount)});
  return {&*place, [this, place](Unread*) { unread_.erase(place); }};
}

bool ReplySender::MakeRoom(const InFlight& connection, int64_t bytes) {
  // A reply that is larger than the limit is sent when it is the only one.
  const auto fits = [&] { return bytes_ + std::min(bytes, max_bytes_ * 3 / 4) <= max_bytes_; };
  if (fits()) return true;
  ReportProblem(Problem::kCriClients, absl::StrCat("replies that nobody reads have filled their ",
                                                   max_bytes_ >> 20, " MiB"));
  const MonoTime now = MonoNow();
  for (Unread& reply : unread_) {
    const bool must_cancel = now - reply.since >= kReplyReadTimeout ||
                             reply.call->connection->reply_bytes > connection.reply_bytes;
    if (reply.is_cancelled || !must_cancel) continue;
    reply.call->context.TryCancel();
    reply.is_cancelled = true;
    reply.in_total = {};
    reply.on_connection = {};
    if (fits()) return true;
  }
  return false;
}

Detached ReplySender::SendMessage(std::shared_ptr<Call> call, grpc::ByteBuffer message) {
  const Reservation room = Reserve(*call, message.Length());
  if (!room) {
    End(std::move(call), Refusal());
    co_return;
  }
  co_await Operation(
      [&](void* tag) { call->stream.WriteAndFinish(message, {}, grpc::Status::OK, tag); });
}

Detached ReplySender::SendList(std::shared_ptr<Call> call, SharedBytes list) {
  const Reservation room = Reserve(*call, list->size());
  for (size_t offset = 0; room && offset < list->size();) {
    const size_t size = NextStreamMessage(*list, offset);
    const grpc::ByteBuffer message = Borrow(list, offset, size);
    offset += size;
    if (!co_await Operation([&](void* tag) { call->stream.Write(message, tag); })) break;
  }
  const grpc::Status status = room ? grpc::Status::OK : Refusal();
  co_await Operation([&](void* tag) { call->stream.Finish(status, tag); });
}

}  // namespace cristat::serve
