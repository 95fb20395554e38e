add_library(cristat_base log.cc problems.cc text.cc unix_socket.cc)
target_link_libraries(cristat_base PUBLIC absl::strings absl::str_format absl::statusor absl::time
                                          Threads::Threads)
target_compile_definitions(cristat_base PUBLIC CRISTAT_VERSION="${PROJECT_VERSION}")
