pkg_check_modules(libcgroup REQUIRED IMPORTED_TARGET libcgroup)

add_library(cristat_cgroups block_io.cc cpu.cc hugetlb.cc layout.cc libcgroup.cc memory.cc own_limit.cc paths.cc
                            pids.cc pressure.cc write_watch.cc)
target_link_libraries(cristat_cgroups PUBLIC cristat_procfs absl::statusor absl::flat_hash_map
                                      PRIVATE PkgConfig::libcgroup)
