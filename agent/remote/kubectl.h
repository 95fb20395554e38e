#pragma once

#include <sys/types.h>

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "agent/base/descriptor.h"

namespace cristat::remote {

// These are kubectl's flags of the same names. An empty one is not passed on.
struct KubectlFlags {
  std::string kubeconfig;
  std::string context;
};

// A kubectl that runs as a child, and ends with this object or this process. It shares the standard
// input, from which a credential plugin may want to read.
class Kubectl {
 public:
  static absl::StatusOr<std::unique_ptr<Kubectl>> Start(const KubectlFlags& flags,
                                                        std::vector<std::string> arguments);
  Kubectl(const Kubectl&) = delete;
  ~Kubectl();

  // Returns the first line of its output. If it ends without one, the error is what it has said.
  absl::StatusOr<std::string> ReadLine();

  // This is its standard error, which somebody must read for as long as it runs.
  int errors() const { return errors_.get(); }

 private:
  Kubectl(pid_t pid, Descriptor output, Descriptor errors)
      : pid_(pid), output_(std::move(output)), errors_(std::move(errors)) {}

  const pid_t pid_;
  const Descriptor output_;
  const Descriptor errors_;
};

// Returns the namespace that kubectl would use.
std::string ContextNamespace(const KubectlFlags& flags);

}  // namespace cristat::remote
