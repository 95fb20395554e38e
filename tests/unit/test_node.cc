#include "tests/unit/test_node.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <mutex>
#include <system_error>
#include <thread>

#include "absl/base/config.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "agent/node/runtime/collectors.h"
#include "cgroups/paths.h"
#include "procfs/parse.h"

namespace cristat::test {
namespace {

namespace fs = std::filesystem;

constexpr const char* kRemoved = "removed-cgroups";
constexpr WallTime kCreatedAt = FromUnixSeconds(1'700'000'000);

thread_local uint64_t allocations = 0;

std::atomic<int64_t> stopped_mono = 0;  // 0 while the clocks run
std::atomic<int64_t> stopped_wall = 0;
std::atomic<int64_t> time_added = 0;
std::atomic<int64_t> wall_steps = 0;

std::mutex hook_mutex;
std::shared_ptr<ReadHook::Function> hook;

Duration Now(clockid_t clock, int64_t stopped_at) {
  timespec now{};
  clock_gettime(clock, &now);
  return Duration(time_added +
                  (stopped_at != 0 ? stopped_at : now.tv_sec * 1'000'000'000 + now.tv_nsec));
}

int ErrorOfRead(int fd) {
  std::array<char, 32> link{};
  std::snprintf(link.data(), link.size(), "/proc/self/fd/%d", fd);
  std::array<char, 1024> path{};
  if (readlink(link.data(), path.data(), path.size() - 1) < 0) return 0;
  std::shared_ptr<ReadHook::Function> function;
  {
    const std::lock_guard lock(hook_mutex);
    function = hook;
  }
  const int error = function ? (*function)(path.data()) : 0;
  return absl::StrContains(path.data(), kRemoved) ? ENODEV : error;
}

void Check(bool succeeded, const std::string& what) {
  if (!succeeded) throw std::system_error(errno, std::generic_category(), what);
}

void MakeParent(const std::string& path) { fs::create_directories(fs::path(path).parent_path()); }

}  // namespace

// The linker sends calls here: see tests/CMakeLists.txt.
extern "C" {
ssize_t __real_pread(int fd, void* buffer, size_t size, off_t offset);

ssize_t __wrap_pread(int fd, void* buffer, size_t size, off_t offset) {
  const int error = offset == 0 ? ErrorOfRead(fd) : 0;
  if (error == 0) return __real_pread(fd, buffer, size, offset);
  errno = error;
  return -1;
}
}

MonoTime SteadyNow() asm("__wrap__ZNSt6chrono3_V212steady_clock3nowEv");
MonoTime SteadyNow() { return MonoTime(Now(CLOCK_MONOTONIC, stopped_mono)); }

WallTime SystemNow() asm("__wrap__ZNSt6chrono3_V212system_clock3nowEv");
WallTime SystemNow() { return WallTime(Now(CLOCK_REALTIME, stopped_wall) + Duration(wall_steps)); }

Tree::Tree() : root_(fs::canonical(fs::temp_directory_path()) / "cristat-test-XXXXXX") {
  Check(mkdtemp(root_.data()) != nullptr, root_);
}

// rm copes with any depth.
Tree::~Tree() {
  if (std::system(absl::StrCat("rm -rf '", root_, "'").c_str()) != 0) std::abort();
}

void Tree::Write(const std::string& path, const std::string& text) const {
  const auto open_file = [&] {
    return procfs::Descriptor(open(Path(path).c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0644));
  };
  procfs::Descriptor file = open_file();
  if (!file) {
    MakeParent(Path(path));
    file = open_file();
  }
  // Cut afterwards: a reader on another thread never finds the file empty.
  Check(write(file.get(), text.data(), text.size()) == std::ssize(text) &&
            ftruncate(file.get(), std::ssize(text)) == 0,
        path);
}

void Tree::MakeFolder(const std::string& path) const { fs::create_directories(Path(path)); }

void Tree::Symlink(const std::string& path, const std::string& target) const {
  MakeParent(Path(path));
  fs::create_symlink(target, Path(path));
}

void Tree::HardLink(const std::string& path, const std::string& existing) const {
  MakeParent(Path(path));
  fs::create_hard_link(Path(existing), Path(path));
}

void Tree::Move(const std::string& from, const std::string& to) const {
  MakeParent(Path(to));
  fs::rename(Path(from), Path(to));
}

void Tree::Remove(const std::string& path) const { Check(fs::remove_all(Path(path)) > 0, path); }

std::string OutputOf(const std::string& command) {
  FILE* pipe = popen(command.c_str(), "r");
  Check(pipe != nullptr, command);
  std::string output;
  for (int c = 0; (c = std::fgetc(pipe)) != EOF;) output.push_back(static_cast<char>(c));
  if (pclose(pipe) != 0) throw std::runtime_error("failed: " + command);
  return output;
}

bool Eventually(absl::FunctionRef<bool()> condition) {
  for (int attempt = 0; attempt < 30'000; ++attempt) {
    if (condition()) return true;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return false;
}

uint64_t AllocationsDuring(absl::FunctionRef<void()> work) {
  const uint64_t before = allocations;
  work();
  return allocations - before;
}

size_t OpenDescriptors() { return std::distance(fs::directory_iterator("/proc/self/fd"), {}); }

size_t InotifyWatches() {
  procfs::FileReader reader;
  size_t watches = 0;
  procfs::ListDirectory("/proc/self/fdinfo", [&](int /*fd*/, procfs::DirectoryEntry entry) {
    absl::string_view text = reader.Read("/proc/self/fdinfo", entry.name).value_or("");
    while (!text.empty()) watches += absl::StartsWith(procfs::TakeLine(text), "inotify ") ? 1 : 0;
  });
  return watches;
}

Clock::Clock(Mode mode) {
  if (mode == kRunning) return;
  stopped_mono = MonoNow().time_since_epoch().count();
  stopped_wall = ToUnixNanos(kCreatedAt + 1h);
}

Clock::~Clock() { stopped_mono = stopped_wall = time_added = wall_steps = 0; }

void Clock::Advance(Duration duration) { time_added += duration.count(); }

void Clock::StepWall(Duration step) { wall_steps += step.count(); }

ReadHook::ReadHook(Function function) {
  const std::lock_guard lock(hook_mutex);
  hook = std::make_shared<Function>(std::move(function));
}

ReadHook::~ReadHook() {
  const std::lock_guard lock(hook_mutex);
  hook.reset();
}

int ReadsDuring(const std::string& part, absl::FunctionRef<void()> work) {
  int reads = 0;
  const ReadHook counter([&](absl::string_view path) {
    if (absl::StrContains(path, part)) ++reads;
    return 0;
  });
  work();
  return reads;
}

Node::Node(Version version, int64_t descriptors, bool is_standalone)
    : store({.node_name = "node1", .is_standalone = is_standalone}),
      budget(descriptors),
      v1_(version == Version::kV1) {
  tree.Write("proc/meminfo", "MemTotal: 4194304 kB\nSwapTotal: 0 kB\nSwapFree: 0 kB\n");
  if (!v1_) tree.Write("cgroup/cgroup.controllers", "cpu io memory hugetlb pids\n");
  MakeCgroup("/");
  host = {*cgroups::Layout::Discover(tree.Path("cgroup"), tree.Path("proc")), tree.Path("proc"),
          tree.Path("host")};
  rest.groups.push_back({root, kCreatedAt});
}

Node::~Node() = default;

Target Node::NewTarget(Role role, std::string cgroup) {
  const uint32_t slot = targets_++;
  return {.key = {slot, targets_}, .role = role, .live = true, .cgroup = std::move(cgroup)};
}

Sandbox& Node::AddPod(const std::string& name) {
  Sandbox& sandbox = sandboxes_.emplace_back();
  sandbox.id = absl::StrCat("sandbox", targets_, "x");
  sandbox.uid = absl::StrCat("uid", targets_, "x");
  sandbox.name = name;
  sandbox.namespace_name = "default";
  sandbox.created_at = kCreatedAt;
  sandbox.described = true;
  sandbox.pod = NewTarget(Role::kPod, "/kubepods/pod" + sandbox.uid);
  sandbox.pause = NewTarget(Role::kPause, "");
  MakeCgroup(sandbox.pod.cgroup, {.processes = 0});
  listed_[&sandbox];
  return sandbox;
}

Container& Node::AddContainer(const Sandbox& pod, const std::string& name, const Usage& usage) {
  Container& container = containers_.emplace_back();
  container.id = absl::StrCat("container", targets_, "x");
  container.name = name;
  container.created_at = kCreatedAt;
  container.state = Container::State::kRunning;
  container.described = true;
  container.target = NewTarget(Role::kContainer, absl::StrCat(pod.pod.cgroup, "/", container.id));
  MakeCgroup(container.target.cgroup);
  Set(container, usage);
  listed_[&pod].push_back(&container);
  return container;
}

void Node::Unlist(const Container& container) {
  for (auto& [sandbox, containers] : listed_) std::erase(containers, &container);
}

void Node::Unlist(const Sandbox& pod) { listed_.erase(&pod); }

void Node::Publish() {
  ++rest.generation;
  auto inventory = std::make_shared<Inventory>(rest);
  for (const auto& [sandbox, containers] : listed_) {
    Pod& pod = inventory->pods.emplace_back(Pod{std::make_shared<Sandbox>(*sandbox)});
    for (const Container* c : containers) pod.containers.push_back(std::make_shared<Container>(*c));
  }
  inventory->Index();
  store.PublishInventory(std::move(inventory));
}

void Node::Set(const Container& container, const Usage& usage) {
  const std::string& cgroup = container.target.cgroup;
  const std::string parent(cgroups::ParentOf(cgroup));
  usage_by_parent_[parent][cgroup] = usage;
  Usage sum{.processes = 0};
  for (const auto& [name, part] : usage_by_parent_[parent]) {
    for (const auto field : {&Usage::cpu_ns, &Usage::memory, &Usage::inactive_file,
                             &Usage::read_bytes, &Usage::processes, &Usage::stalled_us}) {
      sum.*field += part.*field;
    }
  }
  WriteUsage(cgroup, usage, /*holds_processes=*/true);
  WriteUsage(parent, sum, /*holds_processes=*/false);
}

void Node::MakeCgroup(const std::string& cgroup, const Usage& usage) {
  WriteUsage(cgroup, usage, /*holds_processes=*/true);
  Write(cgroup, "pids.max", "max\n");
  if (v1_) {
    Write(cgroup, "cpu.cfs_quota_us", "-1\n");
    Write(cgroup, "cpu.cfs_period_us", "100000\n");
    Write(cgroup, "memory.limit_in_bytes", "9223372036854771712\n");
  } else {
    Write(cgroup, "cpu.max", "max 100000\n");
    Write(cgroup, "memory.max", "max\n");
  }
}

void Node::WriteUsage(const std::string& cgroup, const Usage& usage, bool holds_processes) const {
  const auto write = [&](const char* file, const auto&... parts) {
    Write(cgroup, file, absl::StrCat(parts..., "\n"));
  };
  std::string pids;
  for (uint64_t i = 0; holds_processes && i < usage.processes; ++i) {
    absl::StrAppend(&pids, 100 + i, "\n");
  }
  Write(cgroup, "cgroup.procs", pids);
  write("pids.current", usage.processes);
  if (v1_) {
    write("cpuacct.usage", usage.cpu_ns);
    write("memory.usage_in_bytes", usage.memory);
    write("memory.stat", "inactive_file 1\ntotal_inactive_file ", usage.inactive_file);
    write("blkio.throttle.io_service_bytes_recursive", "8:0 Read ", usage.read_bytes);
  } else {
    write("cpu.stat", "usage_usec ", usage.cpu_ns / 1000);
    write("memory.current", usage.memory);
    write("memory.stat", "inactive_file ", usage.inactive_file);
    write("io.stat", "8:0 rbytes=", usage.read_bytes);
    write("io.pressure", "some avg10=0.00 avg60=0.00 avg300=0.00 total=", usage.stalled_us);
  }
}

std::string Node::PathOf(const std::string& cgroup, const std::string& file) const {
  const std::string controller = file.substr(0, file.find('.'));
  const bool is_shared = controller == "cpu" || controller == "cpuacct" || controller == "cgroup";
  const std::string mount = !v1_ ? "" : is_shared ? "/cpu,cpuacct" : "/" + controller;
  return absl::StrCat("cgroup", mount, cgroup, "/", file);
}

void Node::Write(const std::string& cgroup, const std::string& file,
                 const std::string& text) const {
  tree.Write(PathOf(cgroup, file), text);
}

// The files are kept elsewhere, so that no later one gets the number of their inodes.
void Node::RemoveCgroup(const std::string& cgroup) {
  for (const char* mount : {"", "/cpu,cpuacct", "/memory", "/blkio", "/pids"}) {
    const std::string folder = absl::StrCat("cgroup", mount, cgroup);
    if (procfs::Exists(tree.Path(folder))) {
      tree.Move(folder, absl::StrCat(kRemoved, "/", ++removals_));
    }
  }
}

Collector& Node::CollectorOf(CollectorFactory* factory) {
  std::unique_ptr<Collector>& collector = collectors_[factory];
  if (!collector) collector = factory(context);
  return *collector;
}

Faults Node::Sweep(std::initializer_list<CollectorFactory*> factories, Scope scope) {
  if (rest.generation == 0) Publish();
  Faults faults;
  for (CollectorFactory* factory : factories) {
    faults.Add(CollectorOf(factory).Collect(store.InputsForSweep(), scope).faults);
  }
  return faults;
}

std::unique_ptr<Scheduler> Node::Schedule(const Plan& plan) {
  return std::make_unique<Scheduler>(
      plan, store, [this](const Subsystem& subsystem, const CollectorContext& given) {
        for (const LinuxSubsystem& entry : kLinuxSubsystems) {
          if (absl::string_view(entry.subsystem.name) == subsystem.name)
            return entry.make({given, host, budget});
        }
        return runtime::MakeLayerCollector(given, /*client=*/nullptr);  // It does nothing.
      });
}

}  // namespace cristat::test

#if defined(ABSL_HAVE_ADDRESS_SANITIZER) || defined(ABSL_HAVE_THREAD_SANITIZER)

// A sanitizer has replaced the allocator itself, and calls this.
extern "C" void __sanitizer_malloc_hook(const volatile void* /*memory*/, size_t /*size*/) {
  ++cristat::test::allocations;
}

#else

void* operator new(size_t size) {
  ++cristat::test::allocations;
  if (void* memory = std::malloc(size)) return memory;
  throw std::bad_alloc();
}

void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*size*/) noexcept { std::free(memory); }

#endif
