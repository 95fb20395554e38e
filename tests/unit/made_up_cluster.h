#pragma once

#include <gmock/gmock.h>

#include <future>

#include "agent/cluster/routes.h"
#include "agent/commands/history/history.h"
#include "agent/commands/remote/cluster.h"
#include "agent/node/push/answer_queue.h"
#include "tests/unit/made_up_past.h"
#include "tests/unit/test_node.h"

// A query goes from the client through the server's routes to the nodes' recordings, and back.
namespace cristat::test {

// Stands in for the streams, and answers at once from each node's folder.
class DirectAgents final : public cluster::Agents {
 public:
  using Answerer = std::function<absl::StatusOr<query::PackedAnswer>(query::v1::Query)>;

  void Ask(std::vector<std::shared_ptr<cluster::Node>> nodes, uint64_t /*id*/, std::string text,
           Listener listener) override {
    query::v1::Query query;
    ASSERT_TRUE(query.ParseFromString(text));
    for (const auto& node : nodes) {
      const std::string& name = node->object()->name;
      push::AnswerQueue parts;
      if (name == "slow") continue;
      parts.Add(1, answerers.contains(name)
                       ? answerers[name](query)
                       : query::AnswerFromRecording(query, folders[name], nullptr));
      if (std::exchange(loses_next_stream, false)) {
        push::v1::AnswerPart torn;
        torn.set_data("half of an answer");
        listener(node.get(), torn);
        listener(node.get(), std::nullopt);
        continue;
      }
      while (!parts.empty()) listener(node.get(), parts.TakePart().answer());
    }
  }

  void Cancel(std::vector<std::shared_ptr<cluster::Node>> nodes, uint64_t /*id*/) override {
    for (const auto& node : nodes) cancelled.push_back(node->object()->name);
  }

  std::vector<std::string> cancelled;
  std::map<std::string, std::string> folders;
  std::map<std::string, Answerer> answerers;  // For the nodes that do not answer from a folder.
  bool loses_next_stream = false;
};

class DirectApi final : public kube::Api {
 public:
  using Handler = std::function<net::Response(const std::string& path, const std::string& accept)>;

  explicit DirectApi(Handler handler) : handler_(std::move(handler)) {}

  absl::StatusOr<std::string> Fetch(const std::string& path, const std::string& accept,
                                    Duration /*timeout*/) override {
    const net::Response response = handler_(path, accept);
    if (response.status == 200) return *response.body;
    return absl::UnavailableError(absl::StrCat(response.status, " ", *response.body));
  }

 private:
  Handler handler_;
};

// A server whose cluster has the namespace "shop".
class MadeUpCluster : public testing::Test {
 protected:
  static constexpr TimeRange kTenMinutes{kMidnight, kMidnight + 10min - 1s};

  MadeUpCluster() {
    health_.is_ready = true;
    cluster_.directory.PutNamespace("shop", {"first", kEpoch}, 1);
    queries_.Start(agents_);
  }

  void AddNode(const std::string& name, const MadeUpRecording* recording) {
    cluster_.PutNode({.name = name}, 1);
    if (recording == nullptr) return;
    agents_.folders[name] = recording->folder;
    // A report from the future keeps the node from falling silent in a slow run.
    cluster_.NodeNamed(name)->TakePush(std::make_shared<NodeUsage>(), MonoNow() + 1h);
  }

  net::Response Get(const std::string& target, const std::string& user = "",
                    const std::string& accept = "application/json") {
    if (now_) clock_.StepWall(*now_ - WallNow());
    const size_t mark = std::min(target.find('?'), target.size());
    net::Response response =
        routes_.Handle({.path = target.substr(0, mark),
                        .query = std::string(absl::ClippedSubstr(target, mark + 1)),
                        .accept = accept,
                        .user = user.empty() ? absl::StrCat(++users_) : user,
                        .is_allowed_everywhere = is_allowed_everywhere_});
    if (!response.defer) return response;
    const auto promise = std::make_shared<std::promise<net::Response>>();
    response.defer([promise](net::Response real) { promise->set_value(std::move(real)); });
    return promise->get_future().get();
  }

  std::string Refusal(const std::string& target, const std::string& accept = "application/json") {
    const net::Response response = Get("/apis/cristat.io/v1" + target, "", accept);
    return absl::StrCat(response.status, " ", *response.body);
  }

  remote::Cluster Connect(remote::Selection scope) { return {MakeApi(), std::move(scope)}; }

  std::unique_ptr<kube::Api> MakeApi() {
    return std::make_unique<DirectApi>([this](const std::string& path, const std::string& accept) {
      return Get(path, "", accept);
    });
  }

  // Returns the steps that `history` prints.
  static std::vector<Moment> Steps(Recording& recording, const history::HistoryQuery& query,
                                   Duration step) {
    std::vector<Moment> steps;
    const absl::Status status = history::ForEachStep(recording, query, step, [&](const Moment& it) {
      steps.push_back(it);
      return absl::OkStatus();
    });
    EXPECT_TRUE(status.ok()) << status;
    return steps;
  }

  static Moment Whole(Recording& recording, table::ViewOptions view = {}) {
    return Steps(recording, {kTenMinutes, {}, std::move(view)}, 10min).at(0);
  }

  static std::vector<std::string> Names(const Moment& moment, Entity::Kind kind) {
    std::vector<std::string> names;
    for (const Row& row : moment.rows) {
      if (row.entity->kind == kind) names.push_back(row.entity->name + "@" + row.entity->node);
    }
    return names;
  }

  static const Row& RowNamed(const Moment& moment, const std::string& name) {
    const auto row =
        std::ranges::find(moment.rows, name, [](const Row& it) { return it.entity->name; });
    return moment.rows.at(row - moment.rows.begin());
  }

  Clock clock_{Clock::kRunning};
  std::optional<WallTime> now_;  // If set, each request comes at this time.
  bool is_allowed_everywhere_ = false;
  DirectAgents agents_;
  cluster::Cluster cluster_;
  cluster::ServerHealth health_;
  cluster::Store store_;
  cluster::Ledger ledger_{cluster_, store_, health_};
  cluster::Archive archive_{"", cluster_, health_};
  cluster::Queries queries_{cluster_, ledger_, archive_, health_};
  cluster::Reports reports_{cluster_, ledger_, queries_, health_};
  cluster::Routes routes_{{&cluster::kQueries}, cluster_, queries_, reports_, health_, nullptr};
  int users_ = 0;
};

}  // namespace cristat::test
