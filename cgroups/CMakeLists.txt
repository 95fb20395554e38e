file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(cristat_cgroups ${sources})
target_link_libraries(cristat_cgroups PUBLIC cristat_procfs cgroup)
