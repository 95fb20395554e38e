cmake_minimum_required(VERSION 3.25)
project(cristat VERSION 0.1.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
# Debian's Abseil and gRPC are built with NDEBUG, which changes the layout of their types.
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
add_compile_definitions(NDEBUG)
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers -Werror)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
include_directories(${PROJECT_SOURCE_DIR})

option(BUILD_TESTING "Build the tests and benchmarks" ON)

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(absl REQUIRED)

add_subdirectory(procfs)
add_subdirectory(agent)
if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()
