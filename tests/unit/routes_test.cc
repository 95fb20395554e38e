// What each HTTP path gives, with no server in between.

#include "agent/node/serve/routes.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <libdeflate.h>

#include "tests/support/made_up_node.h"

namespace cristat::test {
namespace {

using testing::HasSubstr;
using testing::Not;

class Routes : public testing::Test {
 protected:
  void Start() {
    node_.tracker.Start();
    ASSERT_TRUE(node_.current.Await(MonoNow(), 20s));
  }

  // Its wait for a current frame has run out already, so it gets the latest at once.
  net::Response Get(const std::string& path, const std::string& query = "", bool gzip = false) {
    return routes_.Handle(
        {.path = path, .query = query, .accepts_gzip = gzip, .received_at = MonoNow() - 1min});
  }

  MadeUpNode node_{"cpu=1h,memory=1h"};
  const CallCounts calls_{.answered = 5};
  serve::Routes routes_{
      node_.current, node_.store, {[this](Health& health) { health.calls = &calls_; }}};
};

TEST_F(Routes, AnUnknownNodeIsNotServedAsAnEmptyOne) {
  for (const char* path : {"/stats/summary", "/metrics/resource", "/metrics/cadvisor", "/readyz"}) {
    EXPECT_EQ(Get(path).status, 503) << path;
  }
  EXPECT_EQ(Get("/healthz").status, 200);
  EXPECT_THAT(*Get("/metrics").body, HasSubstr(R"(cristat_cri_calls_total{outcome="answered"} 5)"));
}

TEST_F(Routes, EachPathHasItsView) {
  Start();
  EXPECT_EQ(Get("/readyz").status, 200);
  EXPECT_EQ(Get("/stats/summary/").content_type, "application/json");
  EXPECT_THAT(*Get("/stats/summary").body, HasSubstr(R"("name":"pod-0")"));
  EXPECT_NE(*Get("/stats/summary", "only_cpu_and_memory=true").body, *Get("/stats/summary").body);
  EXPECT_THAT(*Get("/metrics/resource").body, HasSubstr("node_cpu_usage_seconds_total 7 "));
  EXPECT_THAT(*Get("/metrics/cadvisor").body, HasSubstr(R"(id="/pod-0/app")"));
  EXPECT_EQ(Get("/nothing").status, 404);
  EXPECT_THAT(*Get("/nothing").body, HasSubstr(*Get("/").body));
}

TEST_F(Routes, APageIsEncodedOnceForEachFrame) {
  Start();
  const auto first = Get("/metrics/resource").body;
  EXPECT_EQ(Get("/metrics/resource").body, first);
  node_.pods = 2;
  node_.tracker.NoteChange();
  ASSERT_TRUE(node_.current.Await(MonoNow(), 20s));
  EXPECT_THAT(*Get("/metrics/resource").body, HasSubstr("pod-1"));
  EXPECT_THAT(*first, Not(HasSubstr("pod-1")));
}

TEST_F(Routes, MetricsAreGzippedForWhoAsksAndTheSummaryIsNot) {
  Start();
  EXPECT_FALSE(Get("/stats/summary", "", /*gzip=*/true).gzipped);
  const std::string plain = *Get("/metrics/cadvisor").body;
  const net::Response packed = Get("/metrics/cadvisor", "", /*gzip=*/true);
  ASSERT_TRUE(packed.gzipped);
  std::string unpacked(plain.size(), ' ');
  libdeflate_decompressor* decompressor = libdeflate_alloc_decompressor();
  libdeflate_gzip_decompress(decompressor, packed.body->data(), packed.body->size(),
                             unpacked.data(), unpacked.size(), nullptr);
  libdeflate_free_decompressor(decompressor);
  EXPECT_EQ(unpacked, plain);
}

TEST_F(Routes, AStallFailsOnlyTheReadinessProbe) {
  Start();
  node_.store.AddSubsystem(
      {.name = "stuck", .period = 1s, .essential = true, .last_sweep = MonoNow() - 1min});
  EXPECT_THAT(*Get("/readyz").body, HasSubstr("stalled"));
  EXPECT_EQ(Get("/healthz").status, 200);
  EXPECT_EQ(Get("/stats/summary").status, 200);
}

TEST_F(Routes, ALostSocketFailsBothProbes) {
  Start();
  ReportProblem(Problem::kSocket, "gone");
  EXPECT_EQ(Get("/readyz").status, 503);
  EXPECT_EQ(Get("/healthz").status, 503);
  EXPECT_THAT(*Get("/metrics").body, HasSubstr(R"(cristat_problem{kind="socket"} 1)"));
  ClearProblem(Problem::kSocket);
  EXPECT_EQ(Get("/healthz").status, 200);
}

}  // namespace
}  // namespace cristat::test
