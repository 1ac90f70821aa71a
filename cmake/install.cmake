# What `cmake --install` installs, or else what goes in a wheel.
if(SKBUILD)
  set_target_properties(frit frit_python frit_cli PROPERTIES INSTALL_RPATH $ORIGIN)
  install(TARGETS frit frit_python frit_cli DESTINATION frit)
  install(FILES ${PROJECT_BINARY_DIR}/python/frit/ops.pyi DESTINATION frit)
  # A wheel brings the libraries that not every Linux has, under the names that are linked.
  install(CODE [[
    file(GET_RUNTIME_DEPENDENCIES LIBRARIES "$<TARGET_FILE:frit>" RESOLVED_DEPENDENCIES_VAR needed
         PRE_INCLUDE_REGEXES "^lib(fmt|z|zstd)\\.so" PRE_EXCLUDE_REGEXES ".")
    foreach(library IN LISTS needed)
      cmake_path(GET library FILENAME name)
      file(REAL_PATH "${library}" contents)
      file(INSTALL "${contents}" DESTINATION "${CMAKE_INSTALL_PREFIX}/frit" RENAME "${name}")
    endforeach()
  ]])
  return()
endif()

# Every path is relative to another, so the installed tree can be moved.
file(RELATIVE_PATH frit_bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
file(RELATIVE_PATH frit_pkgconfig_to_prefix
     ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
set_target_properties(frit_cli PROPERTIES INSTALL_RPATH $ORIGIN/${frit_bin_to_lib})
configure_file(cmake/frit.pc.in frit.pc @ONLY)

install(TARGETS frit EXPORT frit INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS frit_cli)
install(DIRECTORY include/ ${PROJECT_BINARY_DIR}/generated/include/ TYPE INCLUDE)
install(EXPORT frit NAMESPACE frit:: FILE frit-config.cmake
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/frit)
install(FILES ${PROJECT_BINARY_DIR}/frit-config-version.cmake
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/frit)
install(FILES ${PROJECT_BINARY_DIR}/frit.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
install(FILES LICENSE NOTICE TYPE DOC)
