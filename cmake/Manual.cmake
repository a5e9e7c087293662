# The manual, the man page and bash completion, for a CMake installation and for a wheel.
if(SKBUILD)
  set(top ${SKBUILD_DATA_DIR}/)
endif()

# They keep their places in the source, so that the links between them work.
set(doc ${top}${CMAKE_INSTALL_DOCDIR})
install(FILES README.md CHANGELOG.md CONTRIBUTING.md LICENSE DESTINATION ${doc})
install(DIRECTORY docs examples DESTINATION ${doc} PATTERN sphinx EXCLUDE)
install(DIRECTORY data/models DESTINATION ${doc}/data)
install(FILES tests/fixtures/report-v1.txt tests/fixtures/snapshot-v1.json DESTINATION ${doc}/tests/fixtures)

if(NOT CMAKE_CROSSCOMPILING OR CMAKE_CROSSCOMPILING_EMULATOR)
  add_custom_command(OUTPUT tilebind.1 tilebind.bash DEPENDS tilebind_cli
                     COMMAND tilebind_cli manual > tilebind.1
                     COMMAND tilebind_cli completion > tilebind.bash)
  add_custom_target(manual ALL DEPENDS tilebind.1 tilebind.bash)
  if(SKBUILD)
    add_dependencies(tilebind_python manual)
  endif()
  install(FILES ${PROJECT_BINARY_DIR}/tilebind.1 DESTINATION ${top}${CMAKE_INSTALL_MANDIR}/man1)
  install(FILES ${PROJECT_BINARY_DIR}/tilebind.bash RENAME tilebind
          DESTINATION ${top}${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
endif()
