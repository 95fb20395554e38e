#pragma once

#include <functional>
#include <list>
#include <map>
#include <memory>

#include "agent/cluster/agents/agents.h"
#include "agent/cluster/archive/file_writer.h"
#include "agent/cluster/archive/pull_plan.h"
#include "agent/cluster/cluster.h"

namespace cristat::cluster::archive {

// Fetches from the agents what the archive lacks, and hands it to the FileWriter: first the seconds
// around new warnings, then new summaries, and then older ones at a bounded rate. It never touches
// the volume. One thread calls it.
class Puller {
 public:
  // `wake` is called on any thread when an answer is complete, and should lead to a Step.
  Puller(const Cluster& cluster, Agents& agents, Duration retention, const Catalog& catalog,
         FileWriter& writer, std::function<void()> wake);

  // Takes the answers that are complete, and sends the next queries. `now` is by the cluster's
  // clock.
  void Step(Instant now);

 private:
  // One node's queries for one kind, of which one runs at a time.
  struct Lane {
    std::optional<TimeRange> next;
    bool is_asking = false;
    MonoTime retry_at;
  };
  struct Source {
    std::string name;
    std::shared_ptr<Node> node;
    PullPlan plan;
    std::array<Lane, std::size(kKinds)> lanes;
  };
  struct Reply;
  struct Pull {
    std::shared_ptr<Source> source;
    Kind kind;
    TimeRange range;
    uint64_t id;
    MonoTime deadline;
    std::shared_ptr<Reply> reply;
  };

  void FindSources(Instant now);
  void ReadNews(Source& source, Instant now);
  void Plan(Source& source, Kind kind, Instant now);
  bool StartNext(Instant now);
  void Start(const std::shared_ptr<Source>& source, Kind kind, Instant now);
  bool EndIfDone(const Pull& pull, Instant now);
  absl::Status Take(const Pull& pull, const push::v1::AnswerPart& answer, Instant now);

  const Cluster& cluster_;
  Agents& agents_;
  const Duration retention_;
  const Catalog& catalog_;
  FileWriter& writer_;
  const std::function<void()> wake_;

  std::map<std::string, std::shared_ptr<Source>> sources_;  // The nodes whose agents report.
  std::list<Pull> pulls_;
  uint32_t sequence_ = 0;
  MonoTime next_search_;
  MonoTime next_news_;
  RateLimit catching_up_{5s};
};

}  // namespace cristat::cluster::archive
