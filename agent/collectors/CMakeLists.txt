add_library(
  cristat_collectors
  block_io.cc cpu.cc disk.cc disk_walk.cc filesystems.cc hugetlb.cc machine.cc memory.cc named_peaks.cc
  network.cc oom_kills.cc pids.cc pressure.cc registry.cc runtime_stats.cc scheduler.cc space_reader.cc tasks.cc
  trend.cc volume_folders.cc walked_folder.cc)
target_link_libraries(cristat_collectors PUBLIC cristat_model cristat_cgroups cristat_runtime)
