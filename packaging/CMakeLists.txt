include(GNUInstallDirs)

set(help ${PROJECT_BINARY_DIR}/help)
file(MAKE_DIRECTORY ${help})
add_custom_command(
  OUTPUT ${help}/cristat.1 ${help}/cristat ${help}/_cristat ${help}/cristat.fish
  COMMAND cristat manual > ${help}/cristat.1
  COMMAND cristat completion bash > ${help}/cristat
  COMMAND cristat completion zsh > ${help}/_cristat
  COMMAND cristat completion fish > ${help}/cristat.fish
  DEPENDS cristat)
add_custom_target(help-files ALL DEPENDS ${help}/cristat.1)

install(TARGETS cristat)
install(FILES ${help}/cristat.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${help}/cristat DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES ${help}/_cristat DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions)
install(FILES ${help}/cristat.fish DESTINATION ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)
# The prefix is known only when installing.
install(CODE "configure_file([[${CMAKE_CURRENT_SOURCE_DIR}/systemd/cristat.service.in]]
                             [[${help}/cristat.service]] @ONLY)")
install(FILES systemd/cristat.socket ${help}/cristat.service DESTINATION lib/systemd/system)
install(FILES ${PROJECT_SOURCE_DIR}/README.md TYPE DOC)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs TYPE DOC)

# The same objects, linked with nothing left to load. Debian's CMake and pkg-config files describe
# only the shared libraries, so the archives are named here.
set(parts base cgroups check collectors commands cri http inventory model procfs proto routes runtime
          top views)
list(TRANSFORM parts PREPEND cristat_)
set(own_archives ${parts})
list(TRANSFORM own_archives REPLACE ".+" "$<TARGET_FILE:\\0>")
find_library(absl_base_library absl_base REQUIRED)
cmake_path(GET absl_base_library PARENT_PATH absl_folder)
file(GLOB absl_archives ${absl_folder}/libabsl_*.a)
list(FILTER absl_archives EXCLUDE REGEX "test|mock|matchers|leak_check")
add_executable(cristat-static EXCLUDE_FROM_ALL static_parts.cc $<TARGET_OBJECTS:cristat_main>)
add_dependencies(cristat-static cristat_main ${parts})
target_link_options(cristat-static PRIVATE -static-pie -s LINKER:--gc-sections,-z,relro,-z,now)
target_link_libraries(
  cristat-static PRIVATE -Wl,--start-group ${own_archives} -lgrpc++_unsecure -lgrpc_unsecure -lgpr
  -lupb -laddress_sorting -lprotobuf -lre2 -lcares -lz -lssl -lcrypto -lyaml-cpp -ldeflate
  -lboost_url  ${absl_archives} -Wl,--end-group)
