#pragma once

#include <sys/types.h>

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "agent/base/clock.h"
#include "agent/base/descriptor.h"
#include "agent/commands/remote/kubectl_flags.h"

namespace cristat::remote {

// A credential plugin may wait for somebody to log in with a browser.
inline constexpr Duration kLoginTimeout = 5min;

// After this long, the user is told what the command waits for.
inline constexpr Duration kWaitNoticeDelay = 5s;

// A kubectl that runs as a child, and ends with this object or this process. It shares the
// terminal, so that it, a wrapper or a credential plugin can ask the user.
class Kubectl {
 public:
  // A line of its output that has one of the `marks` is kept for Take. All else, prompts too, goes
  // to standard error.
  static absl::StatusOr<std::unique_ptr<Kubectl>> Start(const KubectlFlags& flags,
                                                        std::vector<std::string> arguments,
                                                        std::vector<std::string> marks);
  Kubectl(const Kubectl&) = delete;
  ~Kubectl();

  // Reads its output, and waits up to `timeout` for some. Call it often while waiting for kubectl.
  // Once kubectl has ended, the error is Aborted and says how.
  absl::Status Relay(Duration timeout = {});

  // Relays until the condition holds, kubectl has ended, or kLoginTimeout has passed.
  absl::Status Await(absl::FunctionRef<bool()> condition);

  // Returns what followed the mark in the last line that had it, and forgets that.
  std::optional<std::string> Take(const std::string& mark);

  // The last line that was passed on, or "".
  const std::string& last_line() const { return last_line_; }

 private:
  Kubectl(pid_t pid, Descriptor output, KubectlFlags flags, std::vector<std::string> marks)
      : pid_(pid), output_(std::move(output)), flags_(std::move(flags)), marks_(std::move(marks)) {}

  bool KeepIfMarked(absl::string_view line);
  void PassOn(const std::string& text);
  absl::Status DescribeEnd() const;

  const pid_t pid_;
  Descriptor output_;  // Its standard output and error.
  const KubectlFlags flags_;
  const std::vector<std::string> marks_;
  std::map<std::string, std::string> marked_;
  std::string partial_line_;
  std::string last_line_;
  MonoTime read_at_;
  bool is_mid_line_ = false;  // What was passed on last did not end in a newline.
  const char* hint_ = "";
  std::optional<int> wait_status_;
};

}  // namespace cristat::remote
