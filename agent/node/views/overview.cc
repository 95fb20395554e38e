#include "agent/node/views/overview.h"

#include "agent/model/subject.h"

namespace cristat {
namespace {

void Fill(const Subject& subject, v1::Figures& figures) {
  if (const Sample<Cpu>* cpu = subject.frame().cpu.Find(subject.target())) {
    figures.set_cpu_time(ToUnixNanos(cpu->time));
    figures.set_cpu_usage_ns(cpu->usage_ns);
  }
  if (const Sample<Memory>* memory = subject.frame().memory.Find(subject.target())) {
    figures.set_memory_time(ToUnixNanos(memory->time));
  }
  const auto set = [&figures](auto setter, auto value) {
    if (value) (figures.*setter)(*value);
  };
  using v1::Figures;
  set(&Figures::set_cpu_cores, subject.CpuCores());
  set(&Figures::set_cpu_request_cores, subject.CpuRequestCores());
  set(&Figures::set_cpu_limit_cores, subject.CpuLimitCores());
  set(&Figures::set_throttled_ratio, subject.ThrottledRatio(&Cpu::throttled_ratio));
  set(&Figures::set_working_set_bytes, subject.WorkingSetBytes());
  set(&Figures::set_memory_limit_bytes, subject.MemoryLimitBytes());
  set(&Figures::set_cpu_pressure_ratio, subject.PressureRatio(&Pressures::cpu));
  set(&Figures::set_memory_pressure_ratio, subject.PressureRatio(&Pressures::memory));
  set(&Figures::set_io_pressure_ratio, subject.PressureRatio(&Pressures::io));
  set(&Figures::set_disk_bytes, subject.DiskBytes());
  set(&Figures::set_disk_limit_bytes, subject.DiskLimitBytes());
  set(&Figures::set_received_bytes_per_second, subject.NetworkRate(&BytesPerSecond::received));
  set(&Figures::set_sent_bytes_per_second, subject.NetworkRate(&BytesPerSecond::sent));
  set(&Figures::set_oom_kills, subject.OomKills());
  figures.set_host_network(subject.UsesHostNetwork());
}

void Fill(const Subject& subject, v1::Overview::Entry& entry) {
  entry.set_namespace_name(subject.namespace_name());
  entry.set_name(subject.name());
  entry.set_id(subject.id());
  Fill(subject, *entry.mutable_figures());
  for (const Subject& child : subject.Children()) Fill(child, *entry.add_children());
}

}  // namespace

v1::Overview MakeOverview(const Snapshot& snapshot) {
  v1::Overview overview;
  overview.set_version(snapshot.agent.version);
  overview.set_alone(snapshot.frame.is_standalone);
  overview.set_runtime_socket(snapshot.agent.runtime_socket);
  overview.set_stalled(snapshot.agent.is_stalled);
  overview.set_descriptor_limit(snapshot.agent.descriptor_limit);
  Fill(Subject(snapshot.frame), *overview.mutable_node());
  return overview;
}

}  // namespace cristat
