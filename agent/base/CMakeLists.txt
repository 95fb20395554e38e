add_library(cristat_base log.cc text.cc)
target_link_libraries(cristat_base PUBLIC absl::strings absl::str_format absl::statusor absl::time
                                          Threads::Threads)
