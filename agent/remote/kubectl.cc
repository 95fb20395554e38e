#include "agent/remote/kubectl.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace cristat::remote {
namespace {

struct Pipe {
  Pipe() {
    int ends[2] = {-1, -1};
    if (pipe2(ends, O_CLOEXEC) != 0) return;
    reading = Descriptor(ends[0]);
    writing = Descriptor(ends[1]);
  }

  Descriptor reading;
  Descriptor writing;
};

// Other threads may hold locks, so this makes only system calls.
[[noreturn]] void Execute(char* const* arguments, const Pipe& output, const Pipe& errors) {
  sigset_t none{};
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  dup2(output.writing.get(), STDOUT_FILENO);
  dup2(errors.writing.get(), STDERR_FILENO);
  execvp(arguments[0], arguments);
  constexpr absl::string_view kMissing =
      "it is not on the PATH, and a cluster is reached through it";
  _exit(write(STDERR_FILENO, kMissing.data(), kMissing.size()) < 0 ? 1 : 127);
}

// Returns what has come up to `end`, and whether that has come.
std::pair<std::string, bool> ReadUntil(const Descriptor& source, char end) {
  std::string text;
  for (char next = 0; read(source.get(), &next, 1) == 1; text += next) {
    if (next == end) return {text, true};
  }
  return {text, false};
}

}  // namespace

absl::StatusOr<std::unique_ptr<Kubectl>> Kubectl::Start(const KubectlFlags& flags,
                                                        std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), "kubectl");
  if (!flags.kubeconfig.empty()) arguments.push_back("--kubeconfig=" + flags.kubeconfig);
  if (!flags.context.empty()) arguments.push_back("--context=" + flags.context);
  std::vector<char*> pointers(arguments.size() + 1);
  std::ranges::transform(arguments, pointers.begin(),
                         [](std::string& text) { return text.data(); });
  Pipe output;
  Pipe errors;
  const pid_t pid = output.reading && errors.reading ? fork() : -1;
  if (pid < 0) return absl::ErrnoToStatus(errno, "cannot start kubectl");
  if (pid == 0) Execute(pointers.data(), output, errors);
  return std::unique_ptr<Kubectl>(
      new Kubectl(pid, std::move(output.reading), std::move(errors.reading)));
}

Kubectl::~Kubectl() {
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

absl::StatusOr<std::string> Kubectl::ReadLine() {
  auto [line, is_whole] = ReadUntil(output_, '\n');
  if (is_whole) return std::move(line);
  const std::string said = ReadUntil(errors_, '\0').first;
  return absl::UnavailableError(
      absl::StrCat("kubectl: ", absl::StripPrefix(absl::StripAsciiWhitespace(said), "error: ")));
}

// In a pod there is no kubeconfig to view, and any other failure shows when the cluster is asked.
std::string ContextNamespace(const KubectlFlags& flags) {
  const auto kubectl = Kubectl::Start(
      flags,
      {"config", "view", "--minify", R"(-o=jsonpath={.contexts[0].context.namespace}{"\n"})"});
  std::string name = kubectl.ok() ? (*kubectl)->ReadLine().value_or("") : "";
  if (name.empty()) name = "default";
  return name;
}

}  // namespace cristat::remote
