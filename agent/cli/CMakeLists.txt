find_package(CLI11 REQUIRED)

add_library(cristat_commands agent_client.cc check.cc endpoints.cc help_files.cc kubelet_mode.cc
                             node.cc process.cc sampler.cc serve.cc spelling.cc top.cc watchdog.cc)
target_link_libraries(cristat_commands PUBLIC cristat_check cristat_cri cristat_routes cristat_http
                                              cristat_top)

add_library(cristat_main OBJECT command_line.cc main.cc)
target_link_libraries(cristat_main PUBLIC cristat_commands PRIVATE CLI11::CLI11)
# It runs once, and optimizing CLI11 takes longer than any other file.
target_compile_options(cristat_main PRIVATE -O0)

add_executable(cristat)
target_link_libraries(cristat PRIVATE cristat_main)
