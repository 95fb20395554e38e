find_package(GTest REQUIRED)

file(GLOB unit_tests CONFIGURE_DEPENDS unit/*.cc)
add_executable(cristat-unit-tests ${unit_tests})
target_link_libraries(cristat-unit-tests PRIVATE cristat_commands GTest::gmock GTest::gtest_main)
target_compile_definitions(cristat-unit-tests PRIVATE CRISTAT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
# Optimizing the tests takes far longer than running them.
target_compile_options(cristat-unit-tests PRIVATE -O0)
# unit/test_node.cc stands between cristat and these: pread, and the two clocks of std::chrono.
target_link_options(
  cristat-unit-tests PRIVATE LINKER:--wrap=pread LINKER:--wrap=_ZNSt6chrono3_V212steady_clock3nowEv
  LINKER:--wrap=_ZNSt6chrono3_V212system_clock3nowEv)
add_test(NAME unit COMMAND cristat-unit-tests)
