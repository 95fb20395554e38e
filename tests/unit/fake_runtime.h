#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <thread>

#include "absl/status/statusor.h"
#include "agent/base/mutex.h"

namespace cristat::test {

// A gRPC server on a Unix socket, whose methods a test supplies. It shows faults and orders of
// events that containerd cannot be made to show. Any thread may call.
class FakeRuntime {
 public:
  using Method = std::function<absl::StatusOr<std::string>(const std::string& request)>;

  explicit FakeRuntime(const std::string& socket_path);
  ~FakeRuntime();

  // `name` is such as "ListContainers". Any other method is Unimplemented. Calls run one at a time.
  void Set(const std::string& name, Method method);
  void Set(const std::string& name, const absl::StatusOr<std::string>& reply) {
    Set(name, Method([reply](const std::string& /*request*/) { return reply; }));
  }

  int CallsOf(const std::string& name);

 private:
  struct Grpc;

  void Serve();
  Method Find(const std::string& name);

  Mutex mutex_;
  std::map<std::string, Method> methods_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, int> calls_ ABSL_GUARDED_BY(mutex_);
  std::unique_ptr<Grpc> grpc_;
  std::thread thread_;
};

}  // namespace cristat::test
