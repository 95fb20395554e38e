find_package(benchmark REQUIRED)

add_executable(cristat-microbench micro.cc)
target_link_libraries(cristat-microbench PRIVATE cristat_node_collectors cristat_history cristat_node_views
                                                 benchmark::benchmark_main)

add_executable(cristat-sweep-timer sweep_timer.cc)
target_link_libraries(cristat-sweep-timer PRIVATE cristat_cli)
cristat_link_statically(cristat-sweep-timer)  # Its code then runs as it does in cristat.

add_executable(cristat-wire-timer wire_timer.cc)
target_link_libraries(cristat-wire-timer PRIVATE cristat_node_runtime)

add_executable(cristat-fill-recording fill_recording.cc)
target_link_libraries(cristat-fill-recording PRIVATE cristat_history)

add_executable(cristat-query-timer query_timer.cc)
target_link_libraries(cristat-query-timer PRIVATE cristat_node_query)

add_executable(cristat-simulate-agents simulate_agents.cc)
target_link_libraries(cristat-simulate-agents PRIVATE cristat_node_push)

add_executable(cristat-advice advice.cc)
target_link_libraries(cristat-advice PRIVATE cristat_history)

add_executable(cristat-bench-service service.cc)
cristat_link_statically(cristat-bench-service)  # Its image has no libraries.

add_custom_target(benchmarks DEPENDS cristat cristat-advice cristat-bench-service
                                     cristat-fill-recording cristat-microbench cristat-query-timer
                                     cristat-simulate-agents cristat-sweep-timer cristat-wire-timer)
