// How cristat finds its way on a node: its links, kubelet's settings, and the names of images.

#include <gtest/gtest.h>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "agent/node/collectors/discovery/kubelet.h"
#include "agent/node/runtime/verbose_info.h"
#include "procfs/real_path.h"
#include "tests/unit/test_node.h"

namespace cristat::test {
namespace {

TEST(RealPath, FollowsLinksAsTheNodeWouldAndNeverLeavesItsRoot) {
  const Tree tree;
  tree.MakeFolder("disk/logs");
  tree.Symlink("var/log/pods", "/disk/logs");
  tree.Symlink("var/relative", "../disk");
  tree.Symlink("var/out", "../../../../disk");
  tree.Symlink("chain", "/var/log/pods");
  for (const char* path : {"/var/log/pods/a", "/var/relative/logs/a", "/var/out/logs/a", "/chain/a",
                           "/chain/../logs/./a"}) {
    EXPECT_EQ(procfs::RealPathUnder(tree.root(), path), "/disk/logs/a") << path;
  }
  tree.Symlink("loop", "/loop");
  EXPECT_EQ(procfs::RealPathUnder(tree.root(), "/loop/a"), "/loop/a");
}

class KubeletSettings : public testing::Test {
 protected:
  void Run(const std::string& name, const std::vector<std::string>& flags,
           const std::string& cgroup = "/system.slice") {
    node_.tree.Write("proc/900/comm", name + "\n");
    node_.tree.Write("proc/900/cgroup", absl::StrCat("0::", cgroup, "\n"));
    node_.tree.Write("proc/900/stat", "900 (x) S 1 1 1 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 5 0 0\n");
    node_.tree.Write("proc/900/cmdline", name + '\0' + absl::StrJoin(flags, std::string(1, '\0')));
  }

  void Configure(const std::string& file, const std::string& socket) {
    node_.tree.Write("host" + file, "containerRuntimeEndpoint: unix://" + socket);
  }

  std::string Socket() const {
    const auto endpoint = FindKubeletEndpoint(node_.host);
    return endpoint.ok() ? endpoint->socket : absl::StatusCodeToString(endpoint.status().code());
  }

  Node node_;
};

TEST_F(KubeletSettings, AFlagWinsOverDropInsAndThoseOverTheMainFile) {
  Run("kubelet", {});
  EXPECT_EQ(Socket(), "/run/containerd/containerd.sock");
  Configure("/etc/k.yaml", "/main");
  Run("kubelet", {"--config", "/etc/k.yaml"});
  EXPECT_EQ(Socket(), "/main");
  Configure("/etc/k.d/20.conf", "/later");
  Configure("/etc/k.d/10.conf", "/earlier");
  Configure("/etc/k.d/30.bak", "/ignored");
  Run("kubelet", {"--config=/etc/k.yaml", "--config-dir=/etc/k.d"});
  EXPECT_EQ(Socket(), "/later");
  Run("kubelet", {"--container_runtime_endpoint=unix:///flag", "--config=/etc/k.yaml"});
  EXPECT_EQ(Socket(), "/flag");
}

TEST_F(KubeletSettings, WhatCannotBeReadIsNotGuessed) {
  Run("kubelet", {"--config=/absent"});
  EXPECT_EQ(Socket(), "UNAVAILABLE");
  Run("k3s-server", {});
  EXPECT_EQ(Socket(), "UNAVAILABLE");
}

TEST_F(KubeletSettings, AContainerCannotPassForKubelet) {
  Run("kubelet", {}, "/kubepods/poda/" + std::string(64, 'a'));
  EXPECT_EQ(Socket(), "NOT_FOUND");
}

TEST_F(KubeletSettings, KubeadmsFilesTellOfAKubeletThatHasExited) {
  Configure("/var/lib/kubelet/config.yaml", "/main");
  node_.tree.Write("host/var/lib/kubelet/kubeadm-flags.env",
                   "KUBELET_KUBEADM_ARGS=\"--container-runtime-endpoint=unix:///flag --v=2\"\n");
  EXPECT_EQ(Socket(), "/flag");
  EXPECT_FALSE(FindKubeletEndpoint(node_.host)->is_running);
}

TEST_F(KubeletSettings, MicroK8sKeepsItsFlagsInAFile) {
  node_.tree.Write("host/args",
                   "--container-runtime-endpoint=${SNAP_COMMON}/run/containerd.sock\n");
  Run("kubelite", {"--kubelet-args-file=/args"});
  EXPECT_EQ(Socket(), "/var/snap/microk8s/common/run/containerd.sock");
}

TEST(ImageNames, AreCompletedAsRuntimesDo) {
  for (const auto& [name, full] : std::vector<std::pair<const char*, const char*>>{
           {"shop", "docker.io/library/shop:latest"},
           {"team/shop:2", "docker.io/team/shop:2"},
           {"localhost/shop", "localhost/shop:latest"},
           {"lab.test:5000/shop", "lab.test:5000/shop:latest"},
           {"lab.test/shop@sha256:4f", "lab.test/shop@sha256:4f"},
           {"sha256:4f", "sha256:4f"}}) {
    EXPECT_EQ(runtime::FullImageName(name), full);
  }
}

}  // namespace
}  // namespace cristat::test
