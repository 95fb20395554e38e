find_package(GTest REQUIRED)

function(cristat_tests name folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cc)
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE ${ARGN} GTest::gmock GTest::gtest_main)
  # Optimizing the tests takes far longer than running them.
  target_compile_options(${name} PRIVATE -O0 -U_FORTIFY_SOURCE)
  if(CMAKE_CROSSCOMPILING)
    cristat_link_statically(${name})
  endif()
  add_test(NAME ${folder} COMMAND ${name})
endfunction()

cristat_tests(cristat-unit-tests unit cristat_cli)
# Only this file knows the checkout's path, so that ccache can share the others between checkouts.
set_property(SOURCE unit/source_dir.cc PROPERTY COMPILE_DEFINITIONS CRISTAT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
# unit/test_node.cc stands between cristat and these: pread, and the two clocks of std::chrono.
target_link_options(
  cristat-unit-tests PRIVATE LINKER:--wrap=pread LINKER:--wrap=_ZNSt6chrono3_V212steady_clock3nowEv
  LINKER:--wrap=_ZNSt6chrono3_V212system_clock3nowEv)

# This links nothing of collectors/, cgroups/ or procfs/, and so fails to link if these need any.
cristat_tests(cristat-portable-tests portable cristat_node_sampling cristat_node_views cristat_history cristat_commands)

# It runs in containers whose image has no libraries.
add_executable(cristat-test-workload EXCLUDE_FROM_ALL lab/workload.cc)
target_link_options(cristat-test-workload PRIVATE -static-pie)
# clang-tidy would otherwise lend its flags to the fuzzers, which CMake does not build.
set_target_properties(cristat-test-workload PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
