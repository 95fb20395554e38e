add_library(cristat_check agreement.cc node.cc report.cc)
target_link_libraries(cristat_check PUBLIC cristat_cgroups cristat_model cristat_runtime)
