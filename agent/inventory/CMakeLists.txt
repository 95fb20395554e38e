find_package(OpenSSL REQUIRED)
pkg_check_modules(yaml REQUIRED IMPORTED_TARGET yaml-cpp)

add_library(cristat_inventory cgroup_source.cc hints.cc kubelet.cc locator.cc node_groups.cc
                              runtime_source.cc subgroups.cc tracker.cc)
target_link_libraries(cristat_inventory PUBLIC cristat_model cristat_cgroups cristat_runtime
                                        PRIVATE OpenSSL::Crypto PkgConfig::yaml)
