# There are three programs: node/, cluster/ and commands/. They may use the shared folders, and never
# each other. cli/ wires them into one binary.
#
# Each folder named below is one library, together with those of its subfolders that are not named.
# It links the folders after USES, and check-includes fails the build if it includes any other.
function(cristat_folder path)
  cmake_parse_arguments(PARSE_ARGV 1 folder "" "" "USES;LIBRARIES")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${path}/*.cc)
  list(REMOVE_ITEM sources ${taken})
  set(taken ${taken} ${sources} PARENT_SCOPE)
  string(REPLACE / _ library cristat_${path})
  list(TRANSFORM folder_USES REPLACE / _)
  list(TRANSFORM folder_USES PREPEND cristat_)
  add_library(${library} ${sources})
  target_link_libraries(${library} PUBLIC ${folder_USES} ${folder_LIBRARIES})
endfunction()
set(taken ${CMAKE_CURRENT_SOURCE_DIR}/cli/main.cc)

# The shared folders.
cristat_folder(base LIBRARIES abseil re2 Threads::Threads)
cristat_folder(net USES base LIBRARIES openssl boost_url nghttp2)
cristat_folder(model USES base)
cristat_folder(kube/workloads USES base model net kube history)
cristat_folder(kube USES base model net LIBRARIES yaml-cpp-library)
cristat_folder(history USES base model proto LIBRARIES archive zstd z)
cristat_folder(cri USES base net model history proto LIBRARIES grpc)

# cristat serve, and the sampling and the checks that cli/ lends to top and check
cristat_folder(node/sampling USES base model)
cristat_folder(node/bpf USES base model cgroups procfs LIBRARIES libbpf cap)
cristat_folder(node/collectors USES base model node/sampling node/bpf cgroups procfs
               LIBRARIES openssl yaml-cpp-library)
cristat_folder(node/runtime USES base model cri node/sampling proto)
cristat_folder(node/app USES base model net node/sampling LIBRARIES z)
cristat_folder(node/views USES base model proto LIBRARIES deflate)
cristat_folder(node/serve USES base model net kube history cri node/sampling node/views proto)
cristat_folder(node/query USES base model history proto)
cristat_folder(node/push USES base model net kube history node/query proto LIBRARIES grpc)
cristat_folder(node USES base model net kube history cri node/sampling node/collectors node/runtime
                         node/app node/bpf node/serve node/query node/push cgroups procfs)

# cristat apiserver
cristat_folder(cluster USES base model net kube kube/workloads history proto)

# cristat top, history, events, why, recommend and check
cristat_folder(commands/remote USES base model net kube history proto)
cristat_folder(commands USES base model net kube kube/workloads history cri commands/remote
               LIBRARIES ncursesw tinfo yaml-cpp-library)

cristat_folder(cli USES base net cri node node/collectors node/views cluster commands)

add_subdirectory(node/bpf/programs)
add_dependencies(cristat_node_bpf bpf-programs)
target_include_directories(cristat_node_bpf SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/generated)

file(GLOB_RECURSE all_sources CONFIGURE_DEPENDS *.h *.cc)
add_custom_command(
  OUTPUT includes-checked
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check-includes
  COMMAND ${CMAKE_COMMAND} -E touch includes-checked
  DEPENDS ${all_sources} check-includes CMakeLists.txt)
add_custom_target(check-includes DEPENDS includes-checked)

target_compile_definitions(cristat_base PUBLIC CRISTAT_VERSION="${PROJECT_VERSION}")
# GCC refuses Asio's fences under TSan. They add nothing here, since work changes threads under a mutex.
target_compile_definitions(cristat_net PUBLIC BOOST_ASIO_DISABLE_FENCED_BLOCK)
# CLI11 takes longer than any other file. It must be optimized all the same, since the linker keeps
# one file's copy of each function of std::string for the whole program.
set_source_files_properties(cli/command_line.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# The macros of curses would reach the files after it.
set_source_files_properties(commands/top/terminal.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

add_library(cristat_main OBJECT cli/main.cc)
target_link_libraries(cristat_main PUBLIC cristat_cli)
add_dependencies(cristat_main check-includes)

# This is the binary that is tested, measured and shipped.
add_executable(cristat)
target_link_libraries(cristat PRIVATE cristat_main)
cristat_link_statically(cristat)

# LD_PRELOAD has no hold on a static binary, so the test that steps the clock takes this one.
add_executable(cristat-dynamic EXCLUDE_FROM_ALL)
target_link_libraries(cristat-dynamic PRIVATE cristat_main)
