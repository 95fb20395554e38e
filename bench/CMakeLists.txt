find_package(benchmark REQUIRED)

add_executable(cristat-microbench micro.cc)
target_link_libraries(cristat-microbench PRIVATE cristat_collectors cristat_views
                                                 benchmark::benchmark_main)

add_executable(cristat-sweep-timer sweep_timer.cc)
target_link_libraries(cristat-sweep-timer PRIVATE cristat_collectors cristat_inventory absl::flags
                                                  absl::flags_parse)

add_executable(cristat-wire-timer wire_timer.cc)
target_link_libraries(cristat-wire-timer PRIVATE cristat_runtime absl::flags absl::flags_parse)

add_custom_target(benchmarks DEPENDS cristat cristat-microbench cristat-sweep-timer
                                     cristat-wire-timer)
