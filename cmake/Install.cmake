# cmake --install, and the .deb.
include(GNUInstallDirs)

set(generated ${PROJECT_BINARY_DIR}/generated)
add_custom_command(
  OUTPUT ${generated}/linerate.bash
  COMMAND ${CMAKE_COMMAND} -DPROGRAM=$<TARGET_FILE:linerate> -DDIRECTORY=${generated} -P
          ${CMAKE_CURRENT_LIST_DIR}/Manuals.cmake
  DEPENDS linerate ${CMAKE_CURRENT_LIST_DIR}/Manuals.cmake
  VERBATIM)
add_custom_target(manuals ALL DEPENDS ${generated}/linerate.bash)

install(TARGETS linerate)
if(LINERATE_PROBE)
  install(TARGETS linerate-probe)
  # MPI often lies outside the loader's path, and remote ranks do not get the user's.
  set_target_properties(linerate-probe PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
endif()
install(DIRECTORY ${generated}/man1 TYPE MAN)
install(FILES ${generated}/linerate.bash RENAME linerate
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES README.md CHANGELOG.md LICENSE TYPE DOC)
install(FILES node_modules/uplot/LICENSE RENAME LICENSE.uPlot TYPE DOC)
install(DIRECTORY docs examples deploy TYPE DOC)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The linerate authors")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS libcurl4)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS libpq5)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "openmpi-bin, openssh-client")
include(CPack)
