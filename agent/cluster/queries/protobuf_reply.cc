#include "agent/cluster/queries/protobuf_reply.h"

#include "agent/history/blocks/block_builder.h"
#include "agent/history/wire/packing.h"
#include "agent/history/wire/profile_messages.h"

namespace cristat::cluster {
namespace {

// Encoding a row takes several times its own memory, so a large moment goes into several blocks.
constexpr size_t kRowsOfBlock = 500;

// Messages that follow one another read as one, so each piece can be appended as it is made.
class ReplyPacker {
 public:
  explicit ReplyPacker(std::string& body) : body_(body) {}

  // The join bounds the reply's size. One that unpacks to too much is the client's to refuse.
  void Add(const query::v1::Answer& piece) {
    packer_.Add(piece).IgnoreError();
    Append(packer_.TakePacked());
  }

  void AddSecond(const Moment& moment) {
    if (builder_.moments() == history::kMaxMoments || builder_.cells() >= query::kMaxBlockCells) {
      EndBlock();
    }
    builder_.Add(moment);
  }

  void AddInParts(const Moment& moment) {
    EndBlock();
    Moment part{moment.time, moment.end, moment.seconds, moment.is_summary};
    auto next = moment.rows.begin();
    do {
      const auto first =
          std::exchange(next, next + std::min<ptrdiff_t>(moment.rows.end() - next, kRowsOfBlock));
      part.rows.assign(first, next);
      builder_.Add(part);
      EndBlock();
    } while (next != moment.rows.end());
  }

  void Finish() {
    EndBlock();
    packer_.End().IgnoreError();
    Append(packer_.TakePacked());
  }

 private:
  void EndBlock() {
    if (builder_.moments() == 0) return;
    query::v1::Answer piece;
    *piece.add_blocks() = builder_.Take();
    Add(piece);
  }

  void Append(std::string packed) {
    if (packed.empty()) return;
    query::v1::Reply message;
    message.add_data(std::move(packed));
    message.AppendToString(&body_);
  }

  std::string& body_;
  query::Packer packer_;
  history::BlockBuilder builder_;
};

}  // namespace

void WriteProtobufReply(const QueryRequest& request, Joined& joined, std::string& body) {
  query::v1::Reply head;
  query::Encode(joined.head(), head);
  head.AppendToString(&body);
  ReplyPacker packer(body);
  joined.ForEachMoment([&](const Moment& moment) {
    moment.is_summary || request.IsAboutPresent() ? packer.AddInParts(moment)
                                                  : packer.AddSecond(moment);
  });
  joined.ForEachEvent([&](const Event& event) {
    query::v1::Answer piece;
    history::Encode(event, *piece.add_events());
    packer.Add(piece);
  });
  joined.ForEachProfile([&](const ProfileKey& key, const Profile& profile) {
    query::v1::Answer piece;
    query::Encode(key, profile, *piece.add_profiles());
    packer.Add(piece);
  });
  packer.Finish();
}

}  // namespace cristat::cluster
