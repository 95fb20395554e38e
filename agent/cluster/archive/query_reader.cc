#include "agent/cluster/archive/query_reader.h"

#include <algorithm>

#include "agent/cluster/archive/archived_node.h"
#include "agent/cluster/archive/scanner.h"
#include "agent/history/answers/history_answer.h"
#include "agent/history/namespace_view.h"
#include "agent/history/wire/span_messages.h"

namespace cristat::cluster::archive {
namespace {

// One query waits for the volume no longer than this in all, and half of that for the indexes.
constexpr Duration kMaxVolumeWait = 8s;

// Each takes some 64 bytes of memory.
constexpr size_t kMaxQueryBlocks = 50'000;
constexpr size_t kMaxAnswersBytes = 16 << 20;

constexpr const char* kTooMuch = "the archive has more of this range than one query may read";

class QueryReader {
 public:
  QueryReader(const ReadRequest& request, query::Selection selection, Volume& volume,
              Catalog& catalog)
      : request_(request),
        selection_(std::move(selection)),
        volume_(volume),
        catalog_(catalog),
        waited_before_(volume.waited()) {}

  Answers Read() {
    for (const FileName& file : request_.files) {
      if (!Note(CheckTime(kMaxVolumeWait / 2))) break;
      if (block_count_ >= kMaxQueryBlocks) {
        Note(absl::OutOfRangeError(kTooMuch));
        break;
      }
      AddFile(file);
    }
    size_t bytes = 0;
    for (const auto* name : order_) {
      absl::StatusOr<std::string> packed = AnswerFor(*name, std::move(nodes_.at(*name)));
      if (packed.ok() && (bytes += packed->size()) > kMaxAnswersBytes) {
        Note(absl::OutOfRangeError(kTooMuch));
        break;
      }
      if (Note(packed.status()) && !packed->empty()) {
        answers_.nodes.push_back({*name, *std::move(packed)});
      }
    }
    volume_.Close();
    return std::move(answers_);
  }

 private:
  struct Found {
    std::vector<ArchivedBlock> blocks;
    Spans empty;  // Summaries cover these seconds, and have no pod of the query's namespace.
  };

  // Keeps the first error as the shortfall.
  bool Note(const absl::Status& status) {
    if (answers_.shortfall.empty()) answers_.shortfall = std::string(status.message());
    return status.ok();
  }

  // A user is not told the volume's paths.
  bool NoteRead(const absl::Status& status) {
    if (status.ok()) return true;
    if (absl::IsNotFound(status)) return false;  // It has just expired.
    ReportIfFailed(status);
    return Note(absl::DataLossError("a file of the archive cannot be read"));
  }

  absl::Status CheckTime(Duration max_wait) const {
    if (MonoNow() > request_.deadline) return absl::DeadlineExceededError(kTooMuch);
    if (volume_.waited() - waited_before_ <= max_wait) return absl::OkStatus();
    absl::Status slow = absl::DeadlineExceededError("the archive's volume is too slow for a query");
    ReportIfFailed(slow);
    return slow;
  }

  const Spans& KnownOf(const std::string& node) const {
    const auto known = request_.known.find(node);
    return known != request_.known.end() ? known->second : no_spans_;
  }

  void AddFile(const FileName& file) {
    absl::StatusOr<FileIndex> index = volume_.ReadIndex(file);
    if (!NoteRead(index.status())) return;
    NoteRead(index->damage);
    const std::string& namespace_name = selection_.pods.namespace_name;
    for (Part& part : index->parts) {
      if (!request_.node.empty() && part.node != request_.node) continue;
      const bool is_empty = file.kind == kSummaries && !namespace_name.empty() &&
                            std::ranges::count(part.namespaces, NamespaceHash(namespace_name)) == 0;
      for (BlockEntry& entry : part.blocks) {
        Spans wanted(entry.span.Within(selection_.range));
        wanted.Remove(KnownOf(part.node));
        if (wanted.empty()) continue;
        const auto [node, is_new] = nodes_.try_emplace(part.node);
        if (is_new) order_.push_back(&node->first);
        if (is_empty) {
          wanted.Remove(entry.gaps);
          node->second.empty.Add(wanted);
        } else {
          node->second.blocks.push_back({&file, std::move(entry)});
          ++block_count_;
        }
      }
    }
  }

  absl::StatusOr<std::string> AnswerFor(const std::string& name, Found found) {
    const auto read = [&](const ArchivedBlock& block) {
      auto message = volume_.ReadBlock(*block.file, block.entry);
      if (!NoteRead(message.status()) && absl::IsDataLoss(message.status())) {
        catalog_.MarkDamaged(name, block.file->kind, block.entry.span);
      }
      return message;
    };
    ArchivedNode node(
        std::move(found.blocks),
        {KnownOf(name), [&](const auto& entity) { return selection_.MaySelect(entity); },
         [&] { return CheckTime(kMaxVolumeWait); }, read});
    while (true) {
      absl::StatusOr<std::string> packed = Pack(node, KnownOf(name), found.empty);
      if (!absl::IsAborted(packed.status())) return packed;
    }
  }

  // Each stretch between the known seconds is answered by itself, or a counter's rise during those
  // would count here too.
  absl::StatusOr<std::string> Pack(ArchivedNode& node, const Spans& known,
                                   const Spans& empty) const {
    Spans wanted(selection_.range);
    wanted.Remove(known);
    history::NamespaceView view(node, selection_.namespace_identity);
    query::Packer packer;
    for (const TimeRange range : wanted.ranges()) {
      query::Selection stretch = selection_;
      stretch.range = range;
      absl::Status status = query::WriteHistory(request_.query, stretch, view, packer);
      if (!status.ok()) return status;
    }
    query::v1::Answer piece;
    query::EncodeSpans(empty, *piece.mutable_recorded_spans());
    const absl::Status status = packer.Add(piece);
    return status.ok() ? packer.Finish() : status;
  }

  const ReadRequest& request_;
  const query::Selection selection_;
  Volume& volume_;
  Catalog& catalog_;
  const Duration waited_before_;
  const Spans no_spans_;

  std::map<std::string, Found> nodes_;
  std::vector<const std::string*> order_;  // The keys of `nodes_`, as they were found.
  size_t block_count_ = 0;
  Answers answers_;
};

}  // namespace

absl::StatusOr<Answers> ReadAnswers(const ReadRequest& request, Volume& volume, Catalog& catalog) {
  absl::StatusOr<query::Selection> selection = query::Selection::Of(request.query);
  if (!selection.ok()) return selection.status();
  return QueryReader(request, *std::move(selection), volume, catalog).Read();
}

}  // namespace cristat::cluster::archive
