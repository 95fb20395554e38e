file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(cristat_procfs ${sources})
target_link_libraries(cristat_procfs PUBLIC abseil)
