# Lets another project, such as a plugin, use this build tree:
#   cmake -Dfrit_DIR=path/to/build ...   and then   find_package(frit)   gives   frit::frit
include(CMakePackageConfigHelpers)

# A plugin records the header's release, and the library compares that release with its own.
set(version_header ${PROJECT_SOURCE_DIR}/include/frit/version.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${version_header})
file(STRINGS ${version_header} version_line REGEX "^#define FRIT_VERSION ")
if(NOT version_line STREQUAL "#define FRIT_VERSION \"${PROJECT_VERSION}\"")
  message(FATAL_ERROR "${version_header} must give the project's version, ${PROJECT_VERSION}.")
endif()

export(TARGETS frit NAMESPACE frit:: FILE ${PROJECT_BINARY_DIR}/frit-config.cmake)
write_basic_package_version_file(${PROJECT_BINARY_DIR}/frit-config-version.cmake
  COMPATIBILITY AnyNewerVersion)
