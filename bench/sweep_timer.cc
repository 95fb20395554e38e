// Times the CPU and memory collectors on this node's containers, in turns with a bare pread loop
// over the files that they keep open. Prints one line, with medians in nanoseconds:
//   FILES BARE_LOOP SWEEP_THAT_READS_ALL SWEEP_THAT_SKIPS_IDLE_CGROUPS

#include <fcntl.h>

#include <algorithm>
#include <filesystem>
#include <iostream>
#include <set>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "agent/node/collectors/registry.h"
#include "agent/node/sampler.h"
#include "procfs/mounts.h"

ABSL_FLAG(std::string, runtime, "", "the path of the runtime's socket");
ABSL_FLAG(int, rounds, 51, "");
ABSL_FLAG(int, pause_ms, 50, "before each sweep, so that none finds the CPU's caches warm");

namespace cristat {
namespace {

class Sweep {
 public:
  Sweep(const Host& host, const std::shared_ptr<const Inventory>& inventory, bool skips_unchanged)
      : context_{{store_, std::chrono::seconds(1)},
                 host,
                 budget_,
                 /*has_runtime=*/true,
                 bpf::Readers::None(),
                 nullptr,
                 skips_unchanged} {
    store_.PublishInventory(inventory);
    for (CollectorFactory* make :
         {MakeCpuCollector, MakeMemoryCollector, MakeNodeMemoryCollector}) {
      collectors_.push_back(make(context_));
    }
    // A file stays open only once it has been read twice running.
    Run();
    Run();
  }

  void Run() {
    for (const auto& collector : collectors_)
      collector->Collect(store_.InputsForSweep(), Scope::kAll);
  }

 private:
  Store store_;
  procfs::DescriptorBudget budget_{INT32_MAX};
  LinuxContext context_;
  std::vector<std::unique_ptr<Collector>> collectors_;
};

std::vector<procfs::Descriptor> ReopenCgroupFiles() {
  std::set<std::string> paths;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    std::error_code ignored;
    std::string path = std::filesystem::read_symlink(entry, ignored);
    if (procfs::IsWithin(path, cgroups::kDefaultRoot) && entry.is_regular_file(ignored))
      paths.insert(std::move(path));
  }
  std::vector<procfs::Descriptor> files;
  files.reserve(paths.size());
  for (const std::string& path : paths) files.emplace_back(open(path.c_str(), O_RDONLY));
  return files;
}

void ReadAll(const std::vector<procfs::Descriptor>& files) {
  char buffer[8192];
  for (const procfs::Descriptor& file : files) {
    if (pread(file.get(), buffer, sizeof buffer, 0) <= 0) std::abort();
  }
}

int Main() {
  const auto layout = cgroups::Layout::Discover(std::string{cgroups::kDefaultRoot}, "/proc");
  if (!layout.ok()) {
    std::cerr << layout.status().message() << "\n";
    return 1;
  }
  const Host host{*layout};
  std::shared_ptr<const Frame> frame;
  {
    Sampler sampler({.host = host, .runtime_path = absl::GetFlag(FLAGS_runtime)}, Plan());
    sampler.Start();
    frame = sampler.store().AwaitComplete(MonoNow() + std::chrono::minutes(2));
  }
  if (!frame) return 1;
  Sweep reading_all(host, frame->inventory, /*skips_unchanged=*/false);
  const std::vector<procfs::Descriptor> files = ReopenCgroupFiles();
  Sweep skipping(host, frame->inventory, /*skips_unchanged=*/true);

  const std::array<std::function<void()>, 3> contenders = {
      [&] { ReadAll(files); }, [&] { reading_all.Run(); }, [&] { skipping.Run(); }};
  std::array<std::vector<Duration>, 3> times;
  for (int round = 0; round < absl::GetFlag(FLAGS_rounds); ++round) {
    for (size_t i = 0; i < contenders.size(); ++i) {
      std::this_thread::sleep_for(std::chrono::milliseconds(absl::GetFlag(FLAGS_pause_ms)));
      const MonoTime start = MonoNow();
      contenders[i]();
      times[i].push_back(MonoNow() - start);
    }
  }
  std::cout << files.size();
  for (std::vector<Duration>& own : times) {
    std::ranges::sort(own);
    std::cout << " " << own[own.size() / 2].count();
  }
  std::cout << "\n";
  return 0;
}

}  // namespace
}  // namespace cristat

int main(int argc, char** argv) {
  absl::ParseCommandLine(argc, argv);
  return cristat::Main();
}
