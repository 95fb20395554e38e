#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "agent/history/events/event_texts.h"
#include "agent/kube/event_poster.h"
#include "agent/kube/json.h"

namespace cristat {
namespace {

using testing::HasSubstr;
using testing::Not;

// Its name holds the separator of a message's clauses.
std::vector<Process> TenantsProcesses() {
  Process process;
  process.pid = 4242;
  process.name = "payroll; payroll";
  process.nano_cores = process.resident_bytes = process.read_rate = process.write_rate = 1 << 30;
  return {process};
}

std::string PostedMessage(const Event& event) {
  rapidjson::Document posted;
  kube::Parse(kube::EventJson(event, "worker", 1), posted);
  return kube::Text(kube::Member(posted, "message"));
}

TEST(PostedEvents, ANodesEventNamesNoProcess) {
  for (const auto& [pressure, resource] : {std::pair(Figure::kCpuPressure, "cpu"),
                                           {Figure::kMemoryPressure, "memory"},
                                           {Figure::kIoPressure, "io"}}) {
    const Event event = history::PressureEvent(pressure, 0.6, TenantsProcesses());
    ASSERT_THAT(event.message, HasSubstr("payroll"));
    EXPECT_THAT(PostedMessage(event), HasSubstr(std::string("waited for ") + resource));
    EXPECT_THAT(kube::EventJson(event, "worker", 1), Not(HasSubstr("payroll")));
  }
  const Event full = history::NearMemoryLimitEvent(95, 95, 100, TenantsProcesses());
  EXPECT_THAT(PostedMessage(full), testing::EndsWith("95%"));
}

TEST(PostedEvents, AnyOtherEventOfANodeKeepsItsMessageThere) {
  const Event event{.kind = OpenEnum<EventKind>("other"),
                    .message = "the namespace payroll did something"};
  EXPECT_THAT(kube::EventJson(event, "worker", 1), Not(HasSubstr("payroll")));
}

TEST(PostedEvents, APodsEventNamesItsOwnProcess) {
  Event event = history::PressureEvent(Figure::kCpuPressure, 0.6, TenantsProcesses());
  event.namespace_name = "hr";
  event.pod = "web";
  event.container = "app";
  EXPECT_EQ(PostedMessage(event), "app: " + event.message);
}

}  // namespace
}  // namespace cristat
