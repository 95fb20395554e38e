add_library(cristat_procfs file_reader.cc mounts.cc network.cc parse.cc pressure.cc process.cc real_path.cc
                           system.cc)
target_link_libraries(cristat_procfs PUBLIC absl::strings absl::function_ref absl::inlined_vector)
