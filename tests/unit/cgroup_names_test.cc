// The names of cgroups on a machine without Kubernetes.

#include "agent/node/collectors/discovery/cgroup_names.h"

#include <gtest/gtest.h>

#include "absl/strings/str_cat.h"
#include "tests/unit/test_node.h"

namespace cristat::test {
namespace {

using namespace std::string_literals;

class DisplayNames : public ::testing::Test {
 protected:
  // Returns "KIND|WORKLOAD|DISPLAY NAME".
  std::string Of(const std::string& cgroup, uint64_t pid = 0) {
    const CgroupName name = NameCgroup(reader_, host_, cgroup, pid);
    return absl::StrCat(name.workload.kind, "|", name.workload.name, "|", name.display_name);
  }

  const std::string id_ = std::string(64, 'c');
  const Tree tree_;
  const Host host_{.proc_root = tree_.Path("proc"), .root = tree_.root()};
  procfs::FileReader reader_;
};

TEST_F(DisplayNames, Units) {
  EXPECT_EQ(Of("/system.slice/ssh.service"), "Unit|ssh.service|ssh.service");
  EXPECT_EQ(Of("/system.slice/udev.service/udev"), "Unit|udev.service|udev.service/udev");
  EXPECT_EQ(Of("/user.slice/user-7.slice/user@7.service/session.slice/dbus.service"),
            "Unit|user@7.service/dbus.service|user@7.service/dbus.service");
  for (const char* plain : {"/", "/system.slice", "/batch/job-1"}) EXPECT_EQ(Of(plain), "||");
}

TEST_F(DisplayNames, DockersContainersWhereverItKeepsThem) {
  EXPECT_EQ(Of("/docker/" + id_), "Docker|cccccccccccc|cccccccccccc");
  tree_.Write("etc/docker/daemon.json", R"({"data-root": "/srv/docker"})");
  tree_.Write("srv/docker/containers/" + id_ + "/config.v2.json", R"({"Name": "/web"})");
  EXPECT_EQ(Of("/docker/" + id_), "Docker|web|web");
  EXPECT_EQ(Of("/system.slice/docker-" + id_ + ".scope/system.slice/cron.service"),
            "Docker|web|web/cron.service");
}

TEST_F(DisplayNames, OnlyItsOwnConmonNamesAContainerOfPodman) {
  const auto add = [&](int pid, const char* name, int parent, const std::string& arguments) {
    const std::string folder = absl::StrCat("proc/", pid);
    tree_.Write(folder + "/stat", absl::StrCat(pid, " (", name, ") S ", parent, " 0 0\n"));
    tree_.Write(folder + "/cmdline", arguments);
  };
  add(30, "conmon", 20, "conmon\0-c\0other\0-n\0inner\0"s);
  add(20, "sh", 10, "");
  add(10, "conmon", 1, "conmon\0-c\0"s + id_ + "\0-n\0db\0"s);
  EXPECT_EQ(Of("/machine.slice/libpod-" + id_ + ".scope/container", 30), "Podman|db|db");
  EXPECT_EQ(Of("/system.slice/db.service/libpod-payload-" + id_, 30), "Podman|db|db");
  add(10, "conmon", 1, "conmon\0-c\0"s + id_ + "\0-n\0"s + std::string(254, 'n'));
  EXPECT_EQ(Of("/libpod_parent/libpod-" + id_, 30), "Podman|cccccccccccc|cccccccccccc");
  const std::string monitor = "libpod-conmon-" + id_ + ".scope";
  EXPECT_EQ(Of("/machine.slice/" + monitor, 10), absl::StrCat("Unit|", monitor, "|", monitor));
}

}  // namespace
}  // namespace cristat::test
