// What busybox cannot do for the tests of tests/node: it has no threads.
//
//   workload spin THREADS    that many threads compute without a pause
//   workload burn MS         uses that much CPU time, and exits
//   workload churn           keeps making and ending threads, heap, page cache and connections,
//                            until /tmp/rest exists. It then prints "resting", and sleeps.

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <string>
#include <thread>
#include <vector>

namespace {

using namespace std::chrono_literals;

[[noreturn]] void Spin() {
  while (true) asm volatile("");
}

void ChurnMemory(size_t bytes) {
  void* heap = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  std::memset(heap, 1, bytes);
  std::this_thread::sleep_for(30ms);
  munmap(heap, bytes);
}

// Leaves the file open, and both ends of one connection.
void ChurnFiles(int turn, int listener, std::vector<int>& open_files) {
  const std::string block(static_cast<size_t>(turn % 7 + 1) << 18, 'x');
  const std::string name = "/tmp/" + std::to_string(turn % 5);
  const int file = open(name.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0600);
  sockaddr_in address{};
  socklen_t size = sizeof address;
  getsockname(listener, reinterpret_cast<sockaddr*>(&address), &size);
  const int client = socket(AF_INET, SOCK_STREAM, 0);
  if (write(file, block.data(), block.size()) < 0 ||
      connect(client, reinterpret_cast<sockaddr*>(&address), size) != 0) {
    std::exit(1);
  }
  open_files.insert(open_files.end(), {file, client, accept(listener, nullptr, nullptr)});
  while (open_files.size() > 30) {
    close(open_files.front());
    open_files.erase(open_files.begin());
  }
}

[[noreturn]] void Churn() {
  const int listener = socket(AF_INET, SOCK_STREAM, 0);
  listen(listener, 4);
  for (int i = 0; i < 5; ++i) std::thread(pause).detach();
  std::vector<int> open_files;
  for (int turn = 0; turn < 10 || access("/tmp/rest", F_OK) != 0; ++turn) {
    std::vector<std::jthread> threads;
    for (size_t i = 0; i <= turn % 4U; ++i) threads.emplace_back(ChurnMemory, (i + 1) << 20);
    ChurnFiles(turn, listener, open_files);
  }
  for (const int file : open_files) fsync(file);
  std::puts("resting");
  std::fflush(stdout);
  while (true) pause();
}

}  // namespace

int main(int argc, char** argv) {
  const std::string mode = argc > 1 ? argv[1] : "";
  const long count = argc > 2 ? std::strtol(argv[2], nullptr, 10) : 0;
  if (mode == "churn") Churn();
  if (mode == "spin") {
    for (long i = 1; i < count; ++i) std::thread(Spin).detach();
    Spin();
  }
  while (mode == "burn" && std::clock() < count * CLOCKS_PER_SEC / 1000) continue;
  return mode == "burn" ? 0 : 2;
}
