#include "agent/cluster/ledger/backup_query.h"

#include <atomic>

#include "agent/base/text.h"
#include "agent/history/wire/query_id.h"

namespace cristat::cluster {
namespace {

constexpr Duration kBackupTimeout = 50s;

uint64_t NextBackupQueryId() {
  static std::atomic<uint32_t> sequence = 0;
  return push::MakeQueryId("cristat:ledger", ++sequence);
}

}  // namespace

struct BackupQuery::Answer {
  void Take(const std::optional<push::v1::AnswerPart>& part, size_t max_bytes) {
    constexpr size_t kMaxCauseBytes = 256;
    const MutexLock lock(mutex);
    if (status) return;
    if (!part) {
      status = absl::UnavailableError("its stream is lost");
    } else if (packed.size() + part->data().size() > max_bytes) {
      status = absl::OutOfRangeError("its answer is too large");
    } else if (!part->failure().empty()) {
      status = absl::UnavailableError(ValidUtf8(part->failure().substr(0, kMaxCauseBytes)));
    } else {
      packed += part->data();
      recorded = {FromUnixSeconds(part->recorded_since()), FromUnixSeconds(part->recorded_until())};
      if (part->is_last()) status = absl::OkStatus();
    }
  }

  Mutex mutex;
  std::optional<absl::Status> status ABSL_GUARDED_BY(mutex);  // Set at the end.
  std::string packed ABSL_GUARDED_BY(mutex);
  TimeRange recorded ABSL_GUARDED_BY(mutex);
};

BackupQuery::BackupQuery(Agents& agents, std::shared_ptr<Node> node, TimeRange range,
                         Duration clock_offset, size_t max_bytes, MonoTime now)
    : agents_(agents),
      node_(std::move(node)),
      id_(NextBackupQueryId()),
      deadline_(now + kBackupTimeout),
      answer_(std::make_shared<Answer>()) {
  query_.set_topic(query::v1::Query::BACKUP);
  query_.set_since(ToUnixSeconds(range.since));
  query_.set_until(ToUnixSeconds(range.until));
  query_.set_clock_offset_seconds(clock_offset / 1s);
  query_.set_max_bytes(static_cast<uint32_t>(max_bytes));
  query_.set_timeout_ms(kBackupTimeout / 1ms);
  agents.Ask({node_}, id_, query_.SerializeAsString(),
             [weak = std::weak_ptr(answer_), max_bytes](const Node* /*node*/, const auto& part) {
               if (const std::shared_ptr<Answer> answer = weak.lock())
                 answer->Take(part, max_bytes);
             });
}

bool BackupQuery::IsDone(MonoTime now) const {
  const MutexLock lock(answer_->mutex);
  return answer_->status || now > deadline_;
}

absl::StatusOr<BackupPiece> BackupQuery::Finish() {
  std::optional<absl::Status> status;
  std::string packed;
  TimeRange recorded;
  {
    const MutexLock lock(answer_->mutex);
    status = answer_->status;
    packed = std::move(answer_->packed);
    recorded = answer_->recorded;
  }
  if (!status) {
    agents_.Cancel({node_}, id_);
    return absl::DeadlineExceededError("its agent did not finish in time");
  }
  if (!status->ok()) return *status;
  return BackupPiece::Read(query_, std::move(packed), recorded);
}

}  // namespace cristat::cluster
