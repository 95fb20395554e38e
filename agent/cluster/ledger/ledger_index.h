#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "agent/cluster/ledger/saved_spans.h"

namespace cristat::cluster {

// One version of the stored ledger, with its entries by node name. Any thread may call.
class LedgerIndex {
 public:
  using Entries = std::span<const NodeEntry* const>;
  using EntriesByName = absl::flat_hash_map<absl::string_view, std::vector<const NodeEntry*>>;

  // `stored` is null until the store has first been read.
  explicit LedgerIndex(std::shared_ptr<const StoredLedger> stored);

  const StoredLedger* stored() const { return stored_.get(); }
  const EntriesByName& by_name() const { return by_name_; }
  Entries open() const { return open_; }
  Entries Named(absl::string_view name) const;
  const NodeEntry* Find(absl::string_view name, absl::string_view uid) const;

  // Returns the second after the backups of the name's closed entries, or kEpoch without any.
  WallTime StoredUntil(absl::string_view name, absl::string_view except_uid = "") const;

  // Returns the earliest time that the store has something of, or knows to be missing.
  std::optional<WallTime> kept_since() const { return kept_since_; }

 private:
  const std::shared_ptr<const StoredLedger> stored_;
  EntriesByName by_name_;
  std::vector<const NodeEntry*> open_;
  std::optional<WallTime> kept_since_;
};

}  // namespace cristat::cluster
