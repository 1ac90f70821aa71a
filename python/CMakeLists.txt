# The Python package. The build tree's python/ folder holds an importable copy of it.
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_package(nanobind CONFIG QUIET)
if(NOT nanobind_FOUND)
  message(FATAL_ERROR "The Python extension needs nanobind:\n"
                      "  ${Python_EXECUTABLE} -m pip install nanobind\n")
endif()

set(package ${CMAKE_CURRENT_BINARY_DIR}/frit)

# A domain of its own keeps Frit's exception translator away from other nanobind extensions.
# STABLE_ABI takes effect in a wheel for Python 3.12 or later, which pyproject.toml tags abi3.
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
frit_units(sources ${sources})
nanobind_add_module(frit_python STABLE_ABI NB_DOMAIN frit NB_SUPPRESS_WARNINGS NOMINSIZE ${sources})
target_include_directories(frit_python PRIVATE .)
target_link_libraries(frit_python PRIVATE frit::frit frit_warnings fmt::fmt)
target_link_options(frit_python PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(frit_python PROPERTIES
  OUTPUT_NAME _core
  LIBRARY_OUTPUT_DIRECTORY ${package})

file(GLOB_RECURSE modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/frit frit/*.py)
foreach(module IN LISTS modules)
  cmake_path(GET module PARENT_PATH folder)
  file(MAKE_DIRECTORY ${package}/${folder})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/frit/${module} ${package}/${module} SYMBOLIC)
endforeach()

# PyTorch finds Frit's backend through an entry point, so the build tree has the metadata of an
# installed package, under a name that pip does not take for the wheel's. pyproject.toml gives a
# wheel the same entry point.
set(metadata ${CMAKE_CURRENT_BINARY_DIR}/frit_build_tree.dist-info)
file(WRITE ${metadata}/METADATA
  "Metadata-Version: 2.1\nName: frit-build-tree\nVersion: ${PROJECT_VERSION}\n")
file(WRITE ${metadata}/entry_points.txt
  "[torch_dynamo_backends]\nfrit = frit._torch.backend:compile_graph\n")
