// The table of every metric that cristat serves. The Prometheus views, the CRI view and the
// generated reference all follow from it. After a change, run `./dev docs`.

#include <cmath>

#include "absl/strings/str_cat.h"
#include "agent/base/version.h"
#include "agent/node/views/metric.h"
#include "agent/node/views/metric_emitters.h"

namespace cristat {
namespace {

using namespace emitters;  // NOLINT(google-build-using-namespace): the table's vocabulary

constexpr uint8_t kCgroupRows = kNodeRow | kSystemRow | kPodRow | kPauseRow | kContainerRow;

class TableBuilder {
 public:
  using LabelKeys = std::vector<absl::string_view>;

  // Sets the endpoints, rows and group of the metrics that follow, and the labels of those that
  // name none.
  void Section(uint8_t endpoints, uint8_t rows, absl::string_view group, LabelKeys labels = {}) {
    section_ = {.endpoints = endpoints, .rows = rows, .group = group, .labels = std::move(labels)};
  }

  void Counter(absl::string_view name, absl::string_view help, Emit emit, LabelKeys labels = {}) {
    Add(Metric::kCounter, name, help, std::move(emit), std::move(labels));
  }

  void Gauge(absl::string_view name, absl::string_view help, Emit emit, LabelKeys labels = {}) {
    Add(Metric::kGauge, name, help, std::move(emit), std::move(labels));
  }

  std::vector<Metric> Take() { return std::move(metrics_); }

 private:
  void Add(Metric::Type type, absl::string_view name, absl::string_view help, Emit emit,
           LabelKeys labels) {
    metrics_.push_back({std::string{name}, type, section_.endpoints, section_.rows, section_.group,
                        help, labels.empty() ? section_.labels : std::move(labels),
                        std::move(emit)});
  }

  Metric section_;
  std::vector<Metric> metrics_;
};

void AddResourceMetrics(TableBuilder& t) {
  for (const auto& [prefix, rows] :
       {std::pair{"container", kContainerRow}, {"node", kNodeRow}, {"pod", kPodRow}}) {
    t.Section(kResource, rows, "memory");
    t.Gauge(absl::StrCat(prefix, "_memory_working_set_bytes"),
            "Memory in use, less inactive page cache.", WorkingSetBesideCpu);
    t.Gauge(absl::StrCat(prefix, "_swap_usage_bytes"), "Swap in use.",
            From(&Frame::memory, &Memory::swap));
    // CPU comes last, because metrics-server takes the time of its rate from the later line.
    t.Section(kResource, rows, "cpu");
    t.Counter(absl::StrCat(prefix, "_cpu_usage_seconds_total"), "CPU time used.",
              From(&Frame::cpu, &Cpu::usage_ns, kNano));
  }
  t.Section(kResource, kContainerRow, "memory");
  t.Gauge("container_swap_limit_bytes",
          "Limit on swap, or 0 for none. On cgroup v1 it includes the memory limit.",
          From(&Frame::memory, [](auto& m) { return ZeroIfUnlimited(m.limits.swap_limit); }));
  t.Section(kResource, kContainerRow, "");
  t.Gauge("container_start_time_seconds", "When the container was created, since the Unix epoch.",
          StartTime);
  t.Section(kResource, kMachineRow, "");
  t.Gauge("resource_scrape_error", "1 if the containers' cgroups cannot be found.", ScrapeError);
}

void AddCadvisorCpuAndMemory(TableBuilder& t) {
  t.Section(kCadvisor | kCri, kCgroupRows, "");
  t.Gauge("container_start_time_seconds", "When it was created, since the Unix epoch.", StartTime);
  t.Section(kCadvisor | kCri, kCgroupRows, "cpu");
  t.Gauge("container_last_seen", "When it was last sampled, in seconds since the Unix epoch.",
          LastSeen());
  t.Counter("container_cpu_usage_seconds_total", "CPU time used.",
            With(&Frame::cpu,
                 [](auto& c, SeriesSink& sink) {
                   sink.Add({c.usage_ns, kNano}, c.time, {"total"});
                 }),
            {"cpu"});
  t.Counter("container_cpu_cfs_periods_total",
            "Quota periods in which it could run. Only with a quota.", Throttling(&Cpu::periods));
  t.Counter("container_cpu_cfs_throttled_periods_total",
            "Quota periods in which it was throttled. Only with a quota.",
            Throttling(&Cpu::throttled_periods));
  t.Counter("container_cpu_cfs_throttled_seconds_total",
            "Time for which it was throttled. Only with a quota.",
            Throttling(&Cpu::throttled_ns, kNano));
  t.Gauge("container_spec_cpu_period", "Length of a quota period, in microseconds.",
          Setting(&Frame::cpu, [](auto& c) { return c.limits.period_us; }));
  t.Gauge("container_spec_cpu_quota",
          "CPU time allowed in each period, in microseconds. Only with a quota.",
          Setting(&Frame::cpu,
                  [](auto& c) { return c.limits.HasQuota() ? c.limits.quota_us : Count(); }));
  t.Gauge("container_spec_cpu_shares", "CPU weight, in cgroup v1's shares.",
          Setting(&Frame::cpu, [](auto& c) { return c.limits.shares; }));
  t.Section(kCadvisor | kCri, kCgroupRows, "cpu-detail");
  t.Counter("container_cpu_user_seconds_total", "CPU time used in user mode.",
            From(&Frame::cpu_modes, &CpuModes::user_ns, kNano));
  t.Counter("container_cpu_system_seconds_total", "CPU time used in the kernel.",
            From(&Frame::cpu_modes, &CpuModes::system_ns, kNano));

  t.Section(kCadvisor | kCri, kCgroupRows, "memory");
  t.Gauge("container_memory_usage_bytes", "Memory in use, with all page cache.",
          From(&Frame::memory, &Memory::usage));
  t.Gauge("container_memory_working_set_bytes", "Memory in use, less inactive page cache.",
          From(&Frame::memory, &Memory::WorkingSet));
  t.Gauge("container_memory_rss", "Anonymous memory, in bytes.",
          From(&Frame::memory, &Memory::rss));
  t.Gauge("container_memory_cache", "Page cache, in bytes.", From(&Frame::memory, &Memory::cache));
  t.Gauge("container_memory_mapped_file", "Page cache that is mapped, in bytes.",
          From(&Frame::memory, &Memory::mapped_file));
  t.Gauge("container_memory_swap", "Swap in use, in bytes.", From(&Frame::memory, &Memory::swap));
  t.Gauge("container_memory_total_active_file_bytes", "Page cache that was used recently.",
          From(&Frame::memory, &Memory::active_file));
  t.Gauge("container_memory_total_inactive_file_bytes", "Page cache that is first to be reclaimed.",
          From(&Frame::memory, &Memory::inactive_file));
  t.Counter("container_memory_failures_total", "Page faults.", PageFaults(),
            {"failure_type", "scope"});
  t.Counter("container_oom_events_total",
            "Processes killed for lack of memory. It ends with the cgroup.", OomEvents());
  t.Gauge("container_spec_memory_limit_bytes", "Limit on memory, or 0 for none.",
          Setting(&Frame::memory, [](auto& m) { return ZeroIfUnlimited(m.limits.limit); }));
  t.Gauge("container_spec_memory_swap_limit_bytes",
          "Limit on swap, or 0 for none. On cgroup v1 it includes the memory limit.",
          Setting(&Frame::memory, [](auto& m) { return ZeroIfUnlimited(m.limits.swap_limit); }));
  t.Gauge("container_spec_memory_reservation_limit_bytes",
          "Memory kept from reclaim, or 0 for none.",
          Setting(&Frame::memory, [](auto& m) { return ZeroIfUnlimited(m.limits.reservation); }));
  t.Section(kCadvisor | kCri, kCgroupRows, "memory-detail");
  t.Gauge("container_memory_max_usage_bytes", "The most memory that it has ever used.",
          From(&Frame::memory_detail, &MemoryDetail::peak));
  t.Gauge("container_memory_kernel_usage", "Kernel memory, in bytes.",
          From(&Frame::memory_detail, &MemoryDetail::kernel));
  t.Counter("container_memory_failcnt", "Times that it has reached its memory limit.",
            From(&Frame::memory_detail, &MemoryDetail::limit_hits));

  t.Section(kCadvisor | kCri, kCgroupRows, "pressure");
  for (const auto& [name, resource] : {std::pair{"cpu", &Pressures::cpu},
                                       {"memory", &Pressures::memory},
                                       {"io", &Pressures::io}}) {
    t.Counter(absl::StrCat("container_pressure_", name, "_waiting_seconds_total"),
              "Time in which some task waited for the resource.",
              StallTime(resource, /*full=*/false));
    t.Counter(absl::StrCat("container_pressure_", name, "_stalled_seconds_total"),
              "Time in which every task waited for the resource.",
              StallTime(resource, /*full=*/true));
  }
}

void AddCadvisorTasks(TableBuilder& t) {
  t.Section(kCadvisor | kCri, kCgroupRows, "pids");
  t.Gauge("container_processes",
          "Processes. Those of containers are not counted again for their pod or node.",
          From(&Frame::pids, &Pids::processes));
  t.Gauge("container_threads", "Threads.", From(&Frame::pids, &Pids::threads));
  t.Gauge("container_threads_max", "Limit on threads, or 0 for none.",
          From(&Frame::pids, [](auto& p) { return ZeroIfUnlimited(p.thread_limit); }));
  t.Section(kCadvisor | kCri, kCgroupRows, "tasks");
  t.Gauge("container_file_descriptors", "Open files of its processes.",
          From(&Frame::tasks, &Tasks::open_files));
  t.Gauge("container_sockets", "Open sockets of its processes.",
          From(&Frame::tasks, &Tasks::sockets));
  t.Gauge("container_ulimits_soft", "Soft limit of its first process.",
          With(&Frame::tasks,
               [](auto& s, SeriesSink& sink) {
                 Put(sink, ZeroIfUnlimited(s.open_files_limit), 0, s.time, {"max_open_files"});
               }),
          {"ulimit"});
  t.Gauge("container_tasks_state", "Threads of its processes in each state.", PerTaskState(),
          {"state"});
  t.Gauge("container_cpu_load_average_10s", "Runnable threads, averaged over about 10 s.",
          From(&Frame::tasks, &Tasks::milli_load, kMilli));
  t.Gauge("container_cpu_load_d_average_10s", "Uninterruptible threads, averaged over about 10 s.",
          From(&Frame::tasks, &Tasks::milli_uninterruptible_load, kMilli));
}

void AddCadvisorNetworkAndDisk(TableBuilder& t) {
  t.Section(kCadvisor | kCri, kNodeRow | kPauseRow, "network", {"interface"});
  for (const auto& [name, direction] :
       {std::pair{"receive", &Interface::received}, {"transmit", &Interface::sent}}) {
    const std::string prefix = absl::StrCat("container_network_", name);
    t.Counter(prefix + "_bytes_total", "Bytes.", NetworkCounter(direction, &Traffic::bytes));
    t.Counter(prefix + "_packets_total", "Packets.", NetworkCounter(direction, &Traffic::packets));
    t.Counter(prefix + "_packets_dropped_total", "Packets dropped.",
              NetworkCounter(direction, &Traffic::dropped));
    t.Counter(prefix + "_errors_total", "Errors.", NetworkCounter(direction, &Traffic::errors));
  }
  t.Section(kCadvisor | kCri, kCgroupRows, "io", {"device"});
  t.Counter("container_fs_reads_bytes_total", "Bytes read from a block device.",
            PerDevice(&DeviceIo::read_bytes, nullptr));
  t.Counter("container_fs_writes_bytes_total", "Bytes written to a block device.",
            PerDevice(&DeviceIo::written_bytes, nullptr));
  t.Counter("container_fs_reads_total", "Reads from a block device.",
            PerDevice(&DeviceIo::reads, [](const DiskIo& d) { return d.reads.completed; }));
  t.Counter("container_fs_writes_total", "Writes to a block device.",
            PerDevice(&DeviceIo::writes, [](const DiskIo& d) { return d.writes.completed; }));
  t.Counter("container_blkio_device_usage_total", "Bytes moved to or from a block device.",
            BlockOperations, {"device", "major", "minor", "operation"});
  t.Section(kCadvisor | kCri, kNodeRow | kContainerRow, "disk", {"device"});
  t.Gauge("container_fs_usage_bytes",
          "Space used on a filesystem. Through the CRI also by a writable layer, and on CRI-O "
          "by that and the logs.",
          FilesystemSpace(&Space::used));
  t.Gauge("container_fs_limit_bytes", "Size of a filesystem.", FilesystemSpace(&Space::capacity));
  t.Gauge("container_fs_inodes_total", "Inodes of a filesystem.", FilesystemSpace(&Space::inodes));
  t.Gauge("container_fs_inodes_free", "Free inodes of a filesystem.",
          FilesystemSpace(&Space::inodes_free));
  // Not served through the CRI, whose conformance tests want a series of each metric in every pod.
  t.Section(kCadvisor, kNodeRow, "disk", {"device"});
  t.Counter("container_fs_sector_reads_total", "Sectors read from a disk.",
            PerDisk(0, [](const DiskIo& d) { return d.reads.sectors; }));
  t.Counter("container_fs_sector_writes_total", "Sectors written to a disk.",
            PerDisk(0, [](const DiskIo& d) { return d.writes.sectors; }));
  t.Counter("container_fs_reads_merged_total", "Reads that were merged with another.",
            PerDisk(0, [](const DiskIo& d) { return d.reads.merged; }));
  t.Counter("container_fs_writes_merged_total", "Writes that were merged with another.",
            PerDisk(0, [](const DiskIo& d) { return d.writes.merged; }));
  t.Counter("container_fs_read_seconds_total", "Time taken by reads.",
            PerDisk(kMilli, [](const DiskIo& d) { return d.reads.time_ms; }));
  t.Counter("container_fs_write_seconds_total", "Time taken by writes.",
            PerDisk(kMilli, [](const DiskIo& d) { return d.writes.time_ms; }));
  t.Gauge("container_fs_io_current", "Requests in flight.",
          PerDisk(0, [](const DiskIo& d) { return d.in_flight; }));
  t.Counter("container_fs_io_time_seconds_total", "Time in which a request was in flight.",
            PerDisk(kMilli, [](const DiskIo& d) { return d.busy_ms; }));
  t.Counter("container_fs_io_time_weighted_seconds_total",
            "Time in flight, summed over all requests.",
            PerDisk(kMilli, [](const DiskIo& d) { return d.weighted_ms; }));
}

// Metrics that cAdvisor has gained since the version in kubelet 1.34. Not served through the CRI,
// whose conformance tests want each metric in every pod, because not every kernel has them.
void AddNewerCadvisorMetrics(TableBuilder& t) {
  t.Section(kCadvisor, kCgroupRows, "specs");
  t.Gauge("container_creation_time_seconds", "When it was created, since the Unix epoch.",
          StartTime);
  t.Section(kCadvisor, kCgroupRows, "cpu");
  t.Counter("container_cpu_cfs_burst_periods_total",
            "Quota periods in which it used time that it had saved up. Only with a quota.",
            Throttling(&Cpu::burst_periods));
  t.Counter("container_cpu_cfs_burst_seconds_total",
            "CPU time used beyond the quota in those periods. Only with a quota.",
            Throttling(&Cpu::burst_ns, kNano));
  t.Section(kCadvisor, kCgroupRows, "reclaim");
  t.Counter("container_memory_workingset_refault_file_total",
            "Pages of cache that had to be read again after being reclaimed.",
            OfReclaim(&Reclaim::file_refaults));
  t.Counter("container_memory_workingset_refault_anon_total",
            "Anonymous pages that had to be read back from swap.",
            OfReclaim(&Reclaim::anonymous_refaults));
  t.Counter("container_memory_pgscan_total", "Pages examined for reclaim. Only on cgroup v2.",
            OfReclaim(&Reclaim::scanned_pages));
  t.Counter("container_memory_pgsteal_total", "Pages reclaimed. Only on cgroup v2.",
            OfReclaim(&Reclaim::reclaimed_pages));
  t.Gauge("container_memory_file_dirty_bytes", "Page cache that has yet to be written.",
          OfReclaim(&Reclaim::dirty));
  t.Gauge("container_memory_file_writeback_bytes", "Page cache that is being written.",
          OfReclaim(&Reclaim::writeback));
  t.Section(kCadvisor, kCgroupRows, "memory-detail");
  t.Counter("container_memory_events_high_total",
            "Times that it was slowed down for exceeding memory.high. Only on cgroup v2.",
            From(&Frame::memory_detail, &MemoryDetail::high_hits));
  // The count of cgroup v1 stays at 0 if the limit on memory and swap is the one that is reached.
  t.Counter("container_memory_events_max_total",
            "Times that it has reached its memory limit. Only on cgroup v2.",
            From(&Frame::memory_detail, [](const MemoryDetail& detail) {
              return detail.high_hits ? detail.limit_hits : Count();
            }));
  t.Section(kCadvisor, kCgroupRows, "io", {"device"});
  t.Counter("container_fs_io_cost_usage_seconds_total",
            "Device time that io.cost has charged to it. Only where that controller is on.",
            PerDevice(&DeviceIo::cost_usage_us, nullptr, kMicro));
  t.Counter("container_fs_io_cost_wait_seconds_total", "Time that its I/O has waited for budget.",
            PerDevice(&DeviceIo::cost_wait_us, nullptr, kMicro));
  t.Counter("container_fs_io_cost_indebt_seconds_total", "Time for which it has owed budget.",
            PerDevice(&DeviceIo::cost_indebt_us, nullptr, kMicro));
  t.Counter("container_fs_io_cost_indelay_seconds_total",
            "Time for which its tasks were slowed down to pay that debt.",
            PerDevice(&DeviceIo::cost_indelay_us, nullptr, kMicro));
}

void AddCadvisorMachine(TableBuilder& t) {
  t.Section(kCadvisor, kMachineRow, "", {"boot_id", "machine_id", "system_uuid"});
  t.Gauge("machine_cpu_cores", "Logical CPUs.", OfMachine(&Machine::cpus));
  t.Gauge("machine_cpu_physical_cores", "Physical cores.", OfMachine(&Machine::physical_cores));
  t.Gauge("machine_cpu_sockets", "CPU sockets.", OfMachine(&Machine::sockets));
  t.Gauge("machine_memory_bytes", "Memory.", OfMachine(&Machine::memory));
  t.Gauge("machine_swap_bytes", "Swap.", OfMachine(&Machine::swap));
  t.Section(kCadvisor, kMachineRow, "");
  t.Gauge("machine_scrape_error", "1 if the machine's memory or CPUs are unknown.",
          [](const MetricRow& row, SeriesSink& sink) {
            const auto* m = row.Find(&Frame::machine);
            sink.Add({m != nullptr && m->memory && m->cpus ? 0U : 1U}, kEpoch, {});
          });
  t.Gauge("container_scrape_error", "1 if the containers' cgroups cannot be found.", ScrapeError);
  t.Gauge("cadvisor_version_info", "Always 1. As in kubelet, only the kernel and the OS are named.",
          VersionInfo(),
          {"cadvisorRevision", "cadvisorVersion", "dockerVersion", "kernelVersion", "osVersion"});
}

void AddOwnMetrics(TableBuilder& t) {
  for (const auto& [prefix, rows] :
       {std::pair{"cristat_container", kContainerRow}, {"cristat_pod", kPodRow}}) {
    t.Section(kOwn, rows | kMachineRow, "peaks");
    t.Gauge(absl::StrCat(prefix, "_cpu_peak_cores"),
            "The highest one-second CPU rate of the last minute, over all restarts.",
            Peaks(&Frame::cpu, &Frame::ended_cpu_peaks, &Cpu::peak_nano_cores, rows, kNano));
    t.Gauge(absl::StrCat(prefix, "_memory_peak_working_set_bytes"),
            "The highest working set of the last minute, over all restarts.",
            Peaks(&Frame::memory, &Frame::ended_memory_peaks, &Memory::peak_working_set, rows));
    t.Section(kOwn, rows, "memory");
    t.Gauge(absl::StrCat(prefix, "_memory_working_set_bytes"),
            "Memory in use, less inactive page cache.", OfFigure(Figure::kWorkingSet));
    t.Gauge(
        absl::StrCat(prefix, "_memory_unreclaimable_bytes"),
        "Memory in use, less active and inactive page cache and, on cgroup v2, reclaimable slab.",
        OfFigure(Figure::kUnreclaimable));
    t.Section(kOwn, rows, "hugetlb", {"pagesize"});
    t.Gauge(absl::StrCat(prefix, "_hugetlb_usage_bytes"), "Huge pages in use.",
            PerPageSize(&HugePages::usage));
    t.Gauge(absl::StrCat(prefix, "_hugetlb_limit_bytes"), "Limit on huge pages. Only with one.",
            PerPageSize(&HugePages::limit));
    t.Counter(absl::StrCat(prefix, "_hugetlb_limit_hits_total"),
              "Times that the limit refused a huge page.", PerPageSize(&HugePages::limit_hits));
  }
  t.Section(kOwn, kPodRow, "reservation");
  t.Gauge("cristat_pod_cpu_reservation_cores",
          "CPU rate that follows a rise at once and a fall with a half-life of 5 min.",
          From(&Frame::cpu, &Cpu::reserved_nano_cores, kNano));
  t.Gauge("cristat_pod_memory_reservation_bytes",
          "Working set that follows a rise at once and a fall with a half-life of 5 min.",
          From(&Frame::memory, &Memory::reserved_bytes));
  t.Section(kOwn, kPodRow, "");
  t.Gauge("cristat_pod_host_network",
          "1 if the pod's network series are those of the node's default interface.",
          [](const MetricRow& row, SeriesSink& sink) {
            sink.Add({row.sandbox->host_network ? 1U : 0U}, kEpoch, {});
          });
  t.Section(kOwn, kContainerRow, "tasks");
  t.Counter("cristat_container_cpu_wait_seconds_total",
            "CPU time lost while other pods or the system ran. Throttling and waiting for its own "
            "threads are left out.",
            From(
                &Frame::tasks, [](const Tasks& tasks) { return tasks.wait.total_ns; }, kNano));
  t.Counter("cristat_container_cpu_run_delay_seconds_total",
            "Time that its threads were runnable and did not run, for any cause. Without BPF, a "
            "thread's time since the last sample ends with it.",
            From(
                &Frame::tasks, [](const Tasks& tasks) { return tasks.wait.run_delay_ns; }, kNano));
  t.Section(kOwn, kContainerRow, "disk");
  t.Gauge("cristat_container_disk_usage_bytes", "Space used by the writable layer.",
          From(&Frame::writable_layers, &WritableLayer::bytes));
  t.Gauge("cristat_container_disk_inodes", "Inodes used by the writable layer.",
          From(&Frame::writable_layers, &WritableLayer::inodes));
  t.Section(kOwn, kMachineRow, "memory");
  t.Counter("cristat_container_oom_kills_total",
            "OOM kills over all restarts. A container killed as a whole counts once. Kept for 10 "
            "min after the pod.",
            OomKillsByName(/*per_container=*/true), {"container", "namespace", "pod"});
  t.Counter("cristat_pod_oom_kills_total", "The same, summed over a pod's containers.",
            OomKillsByName(/*per_container=*/false), {"namespace", "pod"});
  t.Section(kOwn, kEndedRow, "cpu");
  t.Counter("cristat_ended_container_cpu_usage_seconds_total",
            "CPU time at the last sample before the container ended. Kept for 2 min.",
            From(&Frame::cpu, &Cpu::usage_ns, kNano));
  t.Section(kOwn, kEndedRow, "memory");
  t.Gauge("cristat_ended_container_memory_working_set_bytes",
          "Working set at the last sample before the container ended. Kept for 2 min.",
          From(&Frame::memory, &Memory::WorkingSet));
  t.Section(kOwn, kMachineRow, "");
  t.Gauge(
      "cristat_node_load", "The kernel's load average.",
      With(&Frame::load,
           [](auto& load, SeriesSink& sink) {
             for (const auto& [window, value] :
                  {std::pair{"1m", load.average1}, {"5m", load.average5}, {"15m", load.average15}})
               sink.Add({static_cast<uint64_t>(std::llround(value * 1000)), kMilli}, kEpoch,
                        {window});
           }),
      {"window"});
}

void AddSpecMetrics(TableBuilder& t) {
  t.Section(kOwn, kPodRow, "specs");
  t.Gauge("cristat_pod_info", "Always 1. A label is empty if its value is unknown.", PodInfo,
          {"qos_class", "uid", "workload", "workload_kind"});
  t.Counter("cristat_container_restarts_total", "Restarts, also of a container that is down.",
            RestartsByContainer, {"container"});
  for (const auto& [prefix, rows] :
       {std::pair{"cristat_container", kContainerRow}, {"cristat_pod", kPodRow}}) {
    t.Section(kOwn, rows, "specs");
    for (const auto& [side, help, resources] :
         {std::tuple{"request",
                     "The request that is in force. Only with one, and the server or --pod-specs.",
                     &Requirements::requests},
          {"limit", "The limit that is in force. Only with one, and the server or --pod-specs.",
           &Requirements::limits}}) {
      t.Gauge(absl::StrCat(prefix, "_cpu_", side, "_cores"), help,
              OfSpec(resources, &Resources::millicores, kMilli));
      t.Gauge(absl::StrCat(prefix, "_memory_", side, "_bytes"), help,
              OfSpec(resources, &Resources::memory));
      t.Gauge(absl::StrCat(prefix, "_ephemeral_storage_", side, "_bytes"), help,
              OfSpec(resources, &Resources::ephemeral_storage));
    }
  }
}

void AddStorageMetrics(TableBuilder& t) {
  t.Section(kOwn, kContainerRow, "storage");
  t.Gauge("cristat_container_ephemeral_storage_usage_bytes",
          "Space used by the writable layer and the logs.", OfFigure(Figure::kDisk));
  t.Section(kOwn, kPodRow, "storage");
  t.Gauge("cristat_pod_ephemeral_storage_usage_bytes",
          "Space that kubelet holds against the pod's limit: layers, logs and emptyDirs on disk.",
          OfFigure(Figure::kDisk));
  t.Section(kOwn, kPodRow, "storage", {"persistentvolumeclaim", "volume"});
  t.Gauge("cristat_pod_volume_usage_bytes", "Space used in a volume.",
          PerVolume([](const Frame&, const PodVolume& v) { return Count(v.measured->use.bytes); }));
  t.Gauge("cristat_pod_volume_limit_bytes",
          "The sizeLimit of an emptyDir, past which the pod is evicted. Only with the server or "
          "--pod-specs.",
          PerVolume([](const Frame&, const PodVolume& v) { return v.size_limit(); }));
  t.Gauge(
      "cristat_pod_volume_capacity_bytes", "Size of a volume that has a filesystem to itself.",
      PerVolume([](const Frame& f, const PodVolume& v) { return VolumeCapacity(f, *v.measured); }));
}

void AddTcpMetrics(TableBuilder& t) {
  t.Section(kOwn, kPodRow, "tcp");
  t.Gauge("cristat_pod_tcp_connections",
          "Sockets that are established, in time_wait, or other: listening, opening or closing.",
          PerTcpState(), {"state"});
  t.Counter("cristat_pod_tcp_active_opens_total", "Connections that it has tried to make.",
            From(&Frame::tcp, &Tcp::active_opens));
  t.Counter("cristat_pod_tcp_passive_opens_total", "Connections that it has taken.",
            From(&Frame::tcp, &Tcp::passive_opens));
  t.Counter("cristat_pod_tcp_sent_segments_total", "Segments sent for the first time.",
            From(&Frame::tcp, &Tcp::sent_segments));
  t.Counter("cristat_pod_tcp_retransmitted_segments_total", "Segments sent again.",
            From(&Frame::tcp, &Tcp::retransmitted_segments));
  t.Counter("cristat_pod_tcp_listen_overflows_total",
            "Connection attempts dropped because a listener's queue was full.",
            From(&Frame::tcp, &Tcp::listen_overflows));
  t.Counter("cristat_pod_tcp_listen_drops_total",
            "Connection attempts that a listener dropped for any reason.",
            From(&Frame::tcp, &Tcp::listen_drops));
}

void AddHealthMetrics(TableBuilder& t) {
  using Subsystem = const SubsystemHealth&;
  t.Section(kOwn, kMachineRow, "", {"subsystem"});
  t.Gauge("cristat_subsystem_age_seconds", "Time since its latest finished sweep began.",
          PerSubsystem(kNano, [](Subsystem s, MonoTime now) {
            return s.last_sweep ? Count((now - *s.last_sweep).count()) : Count();
          }));
  t.Gauge("cristat_subsystem_duration_seconds", "Time that its latest sweep took.",
          PerSubsystem(kNano, [](Subsystem s, MonoTime) {
            return s.last_sweep ? Count(s.duration.count()) : Count();
          }));
  t.Gauge("cristat_subsystem_period_seconds", "Time from one sweep to the next.",
          PerSubsystem(kNano, [](Subsystem s, MonoTime) {
            return s.period > Duration(0) ? Count(s.period.count()) : Count();
          }));
  t.Gauge("cristat_subsystem_pods_behind",
          "Pods too large to be read in one sweep within its CPU budget. Their samples are older.",
          PerSubsystem(0, [](Subsystem s, MonoTime) { return Count(s.pods_behind); }));
  t.Counter("cristat_subsystem_errors_total",
            "Faults that it has met. When several come in a row, the log names the first.",
            PerSubsystem(0, [](Subsystem s, MonoTime) { return Count(s.errors); }));
  t.Section(kOwn, kMachineRow, "");
  t.Gauge(
      "cristat_problem", "1 while this kind of problem is present. `cristat check` explains it.",
      PerProblem([](const ProblemState& p) -> uint64_t { return p.is_present ? 1 : 0; }), {"kind"});
  t.Counter("cristat_problems_total", "Times that this kind of problem has begun.",
            PerProblem([](const ProblemState& p) { return p.occurrences; }), {"kind"});
  t.Gauge("cristat_reader_bpf", "1 if the reader uses BPF. Otherwise 0, with the reason.", Readers,
          {"reader", "reason"});
  t.Counter("cristat_bpf_lost_events_total",
            "Exits, OOM kills and removed cgroups that came too fast to be taken. Only with BPF.",
            LostEvents);
  t.Gauge("cristat_build_info", "Always 1.",
          [](const MetricRow&, SeriesSink& sink) { sink.Add({1}, kEpoch, {kVersion}); },
          {"version"});
  t.Counter("cristat_cri_calls_total",
            "CRI calls: answered, forwarded, handed_back (stats that the runtime gave instead) or "
            "refused.",
            Calls, {"outcome"});
  t.Counter("cristat_runtime_calls_total",
            "Calls that cristat made to the runtime for its own sake.", OwnCalls, {"method"});
  t.Counter("process_cpu_seconds_total", "CPU time used by cristat.",
            OfProcess(&OwnUsage::cpu_ns, kNano));
  t.Gauge("process_resident_memory_bytes", "Resident memory of cristat.",
          OfProcess(&OwnUsage::resident_bytes));
  t.Gauge("process_start_time_seconds", "When cristat started, since the Unix epoch.",
          OfProcess(&OwnUsage::started_at, kNano));
  t.Gauge("process_open_fds", "Open files of cristat.", OfProcess(&OwnUsage::open_files));
  t.Gauge("process_threads", "Threads of cristat.", OfProcess(&OwnUsage::threads));
}

}  // namespace

const std::vector<Metric>& AllMetrics() {
  static const auto* const metrics = [] {
    TableBuilder table;
    AddResourceMetrics(table);
    AddCadvisorCpuAndMemory(table);
    AddCadvisorTasks(table);
    AddCadvisorNetworkAndDisk(table);
    AddNewerCadvisorMetrics(table);
    AddCadvisorMachine(table);
    AddOwnMetrics(table);
    AddSpecMetrics(table);
    AddStorageMetrics(table);
    AddTcpMetrics(table);
    AddHealthMetrics(table);
    return new std::vector<Metric>(table.Take());
  }();
  return *metrics;
}

}  // namespace cristat
