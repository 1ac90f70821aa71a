# Writes the typed wrappers, the Python stub and the operator reference from the registry.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(frit_generator ${sources})
target_include_directories(frit_generator PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(frit_generator PRIVATE frit frit_warnings fmt::fmt)
# The generator runs for a moment, so optimising it would only slow the build.
target_compile_options(frit_generator PRIVATE -O0)
# The generator must find the library from its place in the build tree, even in a build that is to
# be installed.
set_target_properties(frit_generator PROPERTIES SKIP_BUILD_RPATH OFF BUILD_WITH_INSTALL_RPATH OFF)

# A file that stays the same is not touched, so that what includes it is not compiled again.
set(generated ${PROJECT_BINARY_DIR}/generated)
add_custom_command(OUTPUT ${generated}/stamp
  BYPRODUCTS ${generated}/include/frit/ops.h ${generated}/include/frit/c_ops.h
             ${generated}/operators.md ${PROJECT_BINARY_DIR}/python/frit/ops.pyi
  COMMAND frit_generator ${generated} ${PROJECT_BINARY_DIR}/python/frit
  COMMAND ${CMAKE_COMMAND} -E touch ${generated}/stamp
  DEPENDS frit_generator frit
  COMMENT "Generating the operators' wrappers")
add_custom_target(frit_generated ALL DEPENDS ${generated}/stamp)

# What users link: the library, once its headers have been generated.
target_include_directories(frit INTERFACE $<BUILD_INTERFACE:${generated}/include>)
add_library(frit_public INTERFACE)
add_library(frit::frit ALIAS frit_public)
target_link_libraries(frit_public INTERFACE frit)
add_dependencies(frit_public frit_generated)
