pkg_check_modules(grpc REQUIRED IMPORTED_TARGET grpc++_unsecure gpr)

add_library(cristat_runtime client.cc verbose_info.cc)
target_link_libraries(cristat_runtime PUBLIC cristat_base cristat_proto PkgConfig::grpc
                                             absl::synchronization absl::random_random)
