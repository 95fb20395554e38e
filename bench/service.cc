// What the containers of `tests/lab/pods COUNT services` run. It does no work, but holds and
// changes as much as a small server does, since an agent's cost follows from that.
//
//   cristat-bench-service              runs until SIGTERM
//   cristat-bench-service forks COUNT  forks and reaps COUNT children, one at a time, and prints
//                                      the nanoseconds that each took

#include <fcntl.h>
#include <netinet/in.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <random>
#include <span>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

namespace cristat {
namespace {

constexpr int kThreads = 12;
constexpr int kCacheFiles = 48;
constexpr size_t kCacheFileBytes = 64 << 10;
constexpr int kConnections = 8;  // Both ends are here, so with the listener there are 17 sockets.
constexpr size_t kRequestBytes = 200;
constexpr size_t kHeapChunks = 64;
constexpr size_t kHeapChunkBytes = 64 << 10;
constexpr int kRequestsPerLogLine = 10;

void Require(bool succeeded, const char* call) {
  if (succeeded) return;
  std::perror(call);
  _exit(1);
}

// Random, so that containers that start together do not stay in step.
int RandomBetween(int min, int max) {
  thread_local std::minstd_rand generator(std::random_device{}());
  return std::uniform_int_distribution(min, max)(generator);
}

void SleepBetween(int min_ms, int max_ms) {
  std::this_thread::sleep_for(
      std::chrono::microseconds(RandomBetween(min_ms * 1000, max_ms * 1000)));
}

// The files stay open. /tmp is in the container's writable layer.
void FillCache() {
  const std::string folder = "/tmp/cache/";
  const std::string content(kCacheFileBytes, '\0');
  Require(mkdir(folder.c_str(), S_IRWXU) == 0 || errno == EEXIST, "mkdir");
  for (int i = 0; i < kCacheFiles; ++i) {
    const int file = creat((folder + std::to_string(i)).c_str(), S_IRUSR | S_IWUSR);
    Require(file >= 0, "creat");
    Require(write(file, content.data(), content.size()) == std::ssize(content), "write");
  }
}

void StartIdleThreads() {
  for (int i = 1; i < kThreads; ++i) {
    std::thread([] {
      while (true) SleepBetween(2000, 4000);
    }).detach();
  }
}

// TCP connections of the process to itself, over loopback.
class Connections {
 public:
  Connections() {
    sockaddr_in loopback{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    auto* const address = reinterpret_cast<sockaddr*>(&loopback);
    socklen_t size = sizeof loopback;
    const int listener = socket(AF_INET, SOCK_STREAM, 0);
    Require(bind(listener, address, size) == 0, "bind");
    Require(listen(listener, kConnections) == 0, "listen");
    Require(getsockname(listener, address, &size) == 0, "getsockname");
    for (auto& [client, server] : connections_) {
      client = socket(AF_INET, SOCK_STREAM, 0);
      Require(connect(client, address, size) == 0, "connect");
      server = accept(listener, nullptr, nullptr);
      Require(server >= 0, "accept");
    }
  }

  void Carry(size_t request) const {
    const auto [client, server] = connections_[request % kConnections];
    std::array<char, kRequestBytes> bytes{};
    Require(send(client, bytes.data(), bytes.size(), 0) > 0, "send");
    Require(recv(server, bytes.data(), bytes.size(), MSG_WAITALL) > 0, "recv");
  }

 private:
  struct Ends {
    int client;
    int server;
  };
  std::array<Ends, kConnections> connections_{};
};

// Grows by a chunk for each request, and is given back whole when full, as by a garbage collector.
class Heap {
 public:
  Heap() {
    constexpr size_t kBytes = kHeapChunks * kHeapChunkBytes;
    void* start = mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    Require(start != MAP_FAILED, "mmap");
    bytes_ = {static_cast<char*>(start), kBytes};
  }

  void Allocate(size_t request) {
    const size_t chunk = request % kHeapChunks;
    if (chunk == 0) Require(madvise(bytes_.data(), bytes_.size(), MADV_DONTNEED) == 0, "madvise");
    std::ranges::fill(bytes_.subspan(chunk * kHeapChunkBytes, kHeapChunkBytes), 'x');
  }

 private:
  std::span<char> bytes_;
};

[[noreturn]] void Serve() {
  std::signal(SIGTERM, [](int) { _exit(0); });  // A container's PID 1 has no default action.
  FillCache();
  StartIdleThreads();
  const Connections connections;
  Heap heap;
  for (size_t request = RandomBetween(0, kHeapChunks - 1);; ++request) {
    SleepBetween(400, 600);
    heap.Allocate(request);
    connections.Carry(request);
    if (request % kRequestsPerLogLine == 0) dprintf(STDOUT_FILENO, "request %zu\n", request);
  }
}

// Waking another core takes a time that varies by more than a BPF hook adds.
void StayOnThisCore() {
  cpu_set_t cores{};
  CPU_SET(sched_getcpu(), &cores);
  Require(sched_setaffinity(0, sizeof cores, &cores) == 0, "sched_setaffinity");
}

void TimeForks(int count) {
  StayOnThisCore();
  std::vector<std::chrono::nanoseconds> times(count);
  for (auto& time : times) {
    const auto start = std::chrono::steady_clock::now();
    const pid_t child = fork();
    if (child == 0) _exit(0);
    Require(child > 0, "fork");
    Require(waitpid(child, nullptr, 0) == child, "waitpid");
    time = std::chrono::steady_clock::now() - start;
  }
  for (const auto time : times) std::puts(std::to_string(time.count()).c_str());
}

// 0 if it is no number.
int ParseCount(std::string_view text) {
  int count = 0;
  return std::from_chars(text.begin(), text.end(), count).ptr == text.end() ? count : 0;
}

}  // namespace
}  // namespace cristat

int main(int argc, char** argv) {
  if (argc == 1) cristat::Serve();
  const bool is_forks = argc == 3 && std::string_view(argv[1]) == "forks";
  const int count = is_forks ? cristat::ParseCount(argv[2]) : 0;
  if (count <= 0) {
    std::fputs("usage: cristat-bench-service [forks COUNT]\n", stderr);
    return 2;
  }
  cristat::TimeForks(count);
}
