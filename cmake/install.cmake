# What `cmake --install` installs. Every path is relative to another, so the tree can be moved.
file(RELATIVE_PATH frit_bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
file(RELATIVE_PATH frit_pkgconfig_to_prefix
     ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
set_target_properties(frit_cli PROPERTIES INSTALL_RPATH $ORIGIN/${frit_bin_to_lib})
configure_file(cmake/frit.pc.in frit.pc @ONLY)

install(TARGETS frit EXPORT frit INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS frit_cli)
if(TARGET frit_provider)
  set_target_properties(frit_provider PROPERTIES INSTALL_RPATH $ORIGIN)
  install(TARGETS frit_provider DESTINATION ${CMAKE_INSTALL_LIBDIR})
endif()
install(DIRECTORY include/ ${PROJECT_BINARY_DIR}/generated/include/ TYPE INCLUDE)
install(EXPORT frit NAMESPACE frit:: FILE frit-config.cmake
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/frit)
install(FILES ${PROJECT_BINARY_DIR}/frit-config-version.cmake
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/frit)
install(FILES ${PROJECT_BINARY_DIR}/frit.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
install(FILES LICENSE NOTICE TYPE DOC)
