find_package(CLI11 REQUIRED)

add_library(cristat_serve endpoints.cc serve.cc)
target_link_libraries(cristat_serve PUBLIC cristat_cri cristat_routes cristat_http)

add_executable(cristat main.cc)
target_link_libraries(cristat PRIVATE cristat_serve CLI11::CLI11)
install(TARGETS cristat)
