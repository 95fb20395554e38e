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
# Under this name it is the plugin `kubectl cristat`.
install(CODE "file(CREATE_LINK cristat
  \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/${CMAKE_INSTALL_BINDIR}/kubectl-cristat\" SYMBOLIC)")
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
