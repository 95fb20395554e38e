#include "agent/history/wire/reply_reader.h"

#include <algorithm>
#include <map>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "agent/history/blocks/block_moments.h"
#include "agent/history/partial_rows.h"
#include "agent/history/wire/packing.h"
#include "agent/history/wire/profile_messages.h"

namespace cristat::query {
namespace {

absl::Status BlameServer(const absl::Status& status) {
  return {status.code(), absl::StrCat("cristat apiserver: ", status.message())};
}

void AppendRows(const Moment& from, Moment& to) {
  to.rows.insert(to.rows.end(), from.rows.begin(), from.rows.end());
}

// Goes through the moments of one reply, and puts together those that came in several blocks.
class ReplyMoments {
 public:
  explicit ReplyMoments(absl::string_view packed) : unpacker_(packed) { Advance(); }

  // Returns when the next moment begins, or WallTime::max() at the end.
  WallTime time() const { return part_ != nullptr ? part_->time : WallTime::max(); }

  Moment Take() {
    Moment moment = *part_;
    for (Advance(); time() == moment.time; Advance()) AppendRows(*part_, moment);
    return moment;
  }

  const absl::Status& status() const { return status_; }

 private:
  void Advance() {
    while ((part_ = block_ ? block_->Next() : nullptr) == nullptr) {
      block_.reset();
      const absl::StatusOr<bool> has_piece = unpacker_.Next(piece_);
      status_.Update(has_piece.status());
      if (!has_piece.value_or(false)) return;
      if (piece_.blocks().empty()) continue;
      auto opened = history::BlockMoments::Open(piece_.blocks(0), {});
      status_.Update(opened.status());
      if (!opened.ok()) return;
      block_ = *std::move(opened);
    }
  }

  Unpacker unpacker_;
  v1::Answer piece_;
  std::unique_ptr<history::BlockMoments> block_;
  const Moment* part_ = nullptr;
  absl::Status status_;
};

bool HasMembers(const Moment& moment) {
  return std::ranges::any_of(moment.rows, [](const Row& row) { return !row.entity->IsGroup(); });
}

}  // namespace

absl::Status Reply::Add(const std::string& body) {
  if (absl::StartsWith(body, "{")) {
    return absl::FailedPreconditionError(
        "the cluster's cristat apiserver is older than this program; upgrade the chart, or use "
        "the kubectl-cristat of the chart's version");
  }
  v1::Reply message;
  if (!message.ParseFromString(body) || message.now_ms() == 0) {
    return absl::UnavailableError("the reply is not that of cristat apiserver");
  }
  Reply parsed;
  parsed.head_ = Decode(message);
  parsed.packed_ = {absl::StrJoin(message.data(), "")};
  Add(std::move(parsed));
  return absl::OkStatus();
}

void Reply::Add(Reply other) {
  if (packed_.empty()) {
    head_ = std::move(other.head_);
  } else {
    head_.missing_nodes.merge(other.head_.missing_nodes);
    if (!head_.extent) head_.extent = other.head_.extent;
  }
  std::ranges::move(other.packed_, std::back_inserter(packed_));
}

MissingNodes Reply::missing_nodes() const {
  MissingNodes nodes;
  for (const auto& [name, node] : head_.missing_nodes) nodes[name] = node.message;
  return nodes;
}

bool Reply::HasAny() const {
  bool has_any = false;
  ForEachPiece([&](const v1::Answer& piece) {
    has_any |= !piece.events().empty() || !piece.profiles().empty() ||
               (!piece.blocks().empty() && !piece.blocks(0).entities().empty());
  }).IgnoreError();
  return has_any;
}

// A block has no room for what follows from the head.
void Reply::Describe(Moment& moment) const {
  moment.is_cluster = true;
  moment.missing_nodes = missing_nodes();
  if (!HasMembers(moment)) moment.seconds = 0;
  moment.gaps = history::GapsWithin(head_.coverage.gaps, {moment.time, moment.end});
  history::MarkPartial(moment);
}

absl::Status Reply::ForEachMoment(absl::FunctionRef<bool(const Moment&)> visit) const {
  if (packed_.empty()) return absl::OkStatus();
  ReplyMoments first(packed_.front());
  ReplyMoments second(packed_.size() > 1 ? packed_.back() : absl::string_view());
  while (std::min(first.time(), second.time()) != WallTime::max()) {
    Moment moment = (first.time() <= second.time() ? first : second).Take();
    // Where only one of the two has a summary, the other's seconds are left out.
    for (ReplyMoments* other : {&first, &second}) {
      while (other->time() <= moment.end) {
        const Moment more = other->Take();
        if (more.is_summary == moment.is_summary) AppendRows(more, moment);
      }
    }
    Describe(moment);
    if (!visit(moment)) break;
  }
  return BlameServer(first.status().ok() ? second.status() : first.status());
}

absl::StatusOr<Moment> Reply::Present() const {
  const WallTime now = Floor(head_.coverage.now, 1s);
  Moment present{now, now};
  for (const std::string& packed : packed_) {
    ReplyMoments moments(packed);
    if (moments.time() != WallTime::max()) AppendRows(moments.Take(), present);
    if (!moments.status().ok()) return BlameServer(moments.status());
  }
  Describe(present);
  present.seconds = 1;
  return present;
}

absl::Status Reply::ForEachPiece(absl::FunctionRef<void(const v1::Answer&)> visit) const {
  for (const std::string& packed : packed_) {
    Unpacker unpacker(packed);
    v1::Answer piece;
    absl::StatusOr<bool> has_piece;
    while ((has_piece = unpacker.Next(piece)).value_or(false)) visit(piece);
    if (!has_piece.ok()) return BlameServer(has_piece.status());
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Event>> Reply::Events() const {
  std::multimap<WallTime, Event> by_time;
  absl::Status status = ForEachPiece([&](const v1::Answer& piece) {
    for (const auto& message : piece.events()) {
      by_time.emplace(FromUnixSeconds(message.time()), history::Decode(message));
    }
  });
  if (!status.ok()) return status;
  std::vector<Event> events;
  events.reserve(by_time.size());
  for (auto& [time, event] : by_time) events.push_back(std::move(event));
  return events;
}

absl::StatusOr<Profiles> Reply::ReadProfiles() const {
  Profiles profiles;
  absl::Status status = ForEachPiece([&](const v1::Answer& piece) {
    for (const v1::Profile& message : piece.profiles()) {
      profiles.insert(Decode(message));
    }
  });
  if (!status.ok()) return status;
  return profiles;
}

}  // namespace cristat::query
