#include "agent/cluster/join/held_block.h"

#include <zstd.h>

namespace cristat::cluster {

HeldBlock HeldBlock::Of(const history::stored::Block& block, TimeRange span, size_t rows) {
  const std::string plain = block.SerializeAsString();
  std::string packed(ZSTD_compressBound(plain.size()), '\0');
  const size_t size = ZSTD_compress(packed.data(), packed.size(), plain.data(), plain.size(), 1);
  if (ZSTD_isError(size) != 0) throw std::bad_alloc();
  // The join's memory goes by the rows, so unusually large ones count as several.
  rows = std::max(rows, plain.size() / (block.has_summary() ? 1024 : 2048));
  return {span, block.has_summary(), rows, plain.size(), packed.substr(0, size)};
}

WallTime BlockCursor::next_time() const {
  const WallTime time = open_                      ? open_->next->time
                        : index_ < blocks_->size() ? (*blocks_)[index_].span.since
                                                   : WallTime::max();
  return time <= until_ ? time : WallTime::max();
}

BlockCursor::Ahead BlockCursor::LookAhead(WallTime until) const {
  Ahead ahead;
  for (size_t i = index_; i < blocks_->size(); ++i) {
    const HeldBlock& block = (*blocks_)[i];
    if (block.span.since > std::min(until, until_)) break;
    ahead.rows = block.is_summary ? ahead.rows + block.rows : std::max(ahead.rows, block.rows);
    ahead.has_summary |= block.is_summary;
    if (block.is_summary) ahead.end = block.span.until;
  }
  return ahead;
}

// The block has passed every check, so this fails only for lack of memory.
void BlockCursor::Open() {
  const HeldBlock& block = (*blocks_)[index_];
  std::string plain(block.size, '\0');
  open_ = std::make_unique<OpenBlock>();
  if (ZSTD_decompress(plain.data(), plain.size(), block.packed.data(), block.packed.size()) !=
          plain.size() ||
      !open_->message.ParseFromString(plain)) {
    throw std::bad_alloc();
  }
  open_->moments = history::BlockMoments::Open(open_->message, {}).value();
  open_->next = open_->moments->Next();
}

void BlockCursor::ReadUntil(WallTime until, absl::FunctionRef<void(const Moment&)> visit) {
  while (next_time() <= until && next_time() != WallTime::max()) {
    if (!open_) Open();
    visit(*open_->next);
    open_->next = open_->moments->Next();
    if (open_->next != nullptr) continue;
    open_.reset();
    ++index_;
  }
}

}  // namespace cristat::cluster
