find_package(GTest REQUIRED)

file(GLOB unit_tests CONFIGURE_DEPENDS unit/*.cc)
add_executable(cristat-unit-tests ${unit_tests})
target_link_libraries(cristat-unit-tests PRIVATE cristat_serve GTest::gmock GTest::gtest_main)
add_test(NAME unit COMMAND cristat-unit-tests)
