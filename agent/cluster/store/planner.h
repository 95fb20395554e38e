#pragma once

#include "absl/status/statusor.h"
#include "agent/cluster/store/contents.h"

namespace cristat::cluster::store {

// What a replica has yet to write.
struct News {
  std::vector<NodeRecord> records;  // Resolved against the contents that they are planned for.
  Losses losses;
  bool empty() const { return records.empty() && losses.by_key.empty(); }
};

// Works out the next write: news for the log, or else the next step of a round. Each write leaves
// the store whole, and is right for as long as the object that it replaces has not changed. Made
// anew for each write, on the store's thread.
class Planner {
 public:
  // `since` is when this replica's ledger began.
  Planner(const Contents& contents, const Limits& limits, WallTime now, WallTime since);

  // Returns nothing if no write is due. Replicas that pass different values of `turn` take
  // different steps of a round.
  absl::StatusOr<std::optional<Write>> Plan(const News& news, size_t turn) const;

 private:
  bool LogHasRoom() const;
  Write Append(const News& news, bool ends_round) const;
  absl::StatusOr<Write> FoldLedger(size_t index, uint64_t through) const;
  Write FoldBackups(size_t index, uint64_t through) const;
  Write Empty(const std::string& page) const;

  // Adds what every object has, and the losses of the one that it replaces.
  Write Replace(const std::string& name, Object object) const;

  const Contents& contents_;
  const Limits& limits_;
  const WallTime now_;
  const WallTime since_;
};

}  // namespace cristat::cluster::store
