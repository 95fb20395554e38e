#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "agent/cluster/archive/archive.h"
#include "agent/cluster/join/head_maker.h"
#include "agent/cluster/join/joined.h"
#include "agent/cluster/join/profile_join.h"

namespace cristat::cluster {

// Joins the nodes' answers to one query, and what is kept of the nodes that gave none, into one
// reply. Queries calls its functions in the order below, all on one thread except for Cancel.
class Join final : private Joined {
 public:
  // Appends the reply to `body` as it reads.
  using Encoder = void (*)(const QueryRequest& request, Joined& joined, std::string& body);

  // The cluster must outlive the object.
  Join(QueryRequest request, const Cluster& cluster, LedgerSnapshot ledger,
       std::shared_ptr<QueryLimiter::Ticket> ticket, MonoTime deadline);

  // Call as each answer comes. After an error the rest need not be waited for.
  absl::Status Add(NodeAnswer answer);

  // Returns the seconds that the archive is to leave out, by node.
  std::map<std::string, Spans> Answered() const;
  void AddArchived(absl::StatusOr<Archive::Answers> archived);

  // Returns a range if the nodes must be asked again, with a new Join, for their answers to fit.
  // If they are not, what their answers lack of that range is a gap in the reply.
  std::optional<TimeRange> RangeToAskAgain();

  // The body's bytes stay held on the ticket.
  absl::StatusOr<std::string> Reply(std::optional<WallTime> archived_since, Encoder encode);

  void Cancel() { budget_.Cancel(); }

 private:
  void Keep(AdmittedAnswer answer);
  void AddKeptEvents();
  void AddKeptProfiles();
  bool HoldBody();

  const query::ReplyHead& head() const override { return head_; }
  void ForEachMoment(absl::FunctionRef<void(const Moment&)> visit) override;
  void ForEachEvent(absl::FunctionRef<void(const Event&)> visit) override;
  void ForEachProfile(absl::FunctionRef<void(const ProfileKey&, const Profile&)> visit) override;

  const QueryRequest request_;
  const query::Selection selection_;
  const Cluster& cluster_;
  const LedgerSnapshot ledger_;
  const WallTime now_;
  JoinBudget budget_;

  HeadMaker head_maker_;
  std::vector<AdmittedAnswer> answers_;  // Without their events and profiles.
  std::vector<HeldEvent> events_;
  ProfileJoin profiles_;

  query::ReplyHead head_;
  std::string body_;
  size_t held_body_bytes_ = 0;
};

}  // namespace cristat::cluster
