find_package(OpenSSL REQUIRED)

add_library(cristat_inventory cgroup_source.cc hints.cc locator.cc node_groups.cc runtime_source.cc
                              tracker.cc)
target_link_libraries(cristat_inventory PUBLIC cristat_model cristat_cgroups cristat_runtime
                                        PRIVATE OpenSSL::Crypto)
