cmake_minimum_required(VERSION 3.25)
project(frit VERSION 0.1.0 LANGUAGES C CXX)

option(FRIT_TESTS "Build the C++ tests" OFF)
option(FRIT_PYTHON "Build the Python extension" OFF)
option(FRIT_WERROR "Treat warnings as errors" OFF)
set(FRIT_SANITIZE "" CACHE STRING "Clang's sanitizers to build with, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# The hot code is generated at run time, so -O3 would only make the build slower.
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

if(FRIT_SANITIZE)
  set(CMAKE_CXX_FLAGS_RELEASE "-O1 -DNDEBUG -D_GLIBCXX_ASSERTIONS -gline-tables-only")
  # Generated code lacks the prefix that the check of function types reads.
  add_compile_options(-fsanitize=${FRIT_SANITIZE} -fno-sanitize=function -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${FRIT_SANITIZE})
endif()

find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
endif()

include(GNUInstallDirs)
include(cmake/dependencies.cmake)

add_library(frit_warnings INTERFACE)
target_compile_options(frit_warnings INTERFACE
  -Wall -Wextra -Wshadow -Wno-missing-field-initializers -Wno-restrict
  $<$<BOOL:${FRIT_WERROR}>:-Werror>)

add_subdirectory(src)
include(cmake/package.cmake)
add_subdirectory(tools/generator)
add_subdirectory(cli)
if(FRIT_PYTHON)
  add_subdirectory(python)
endif()
if(SKBUILD)
  include(cmake/wheel.cmake)
else()
  include(cmake/install.cmake)
endif()
if(FRIT_TESTS)
  enable_testing()
  include(cmake/programs.cmake)
  add_subdirectory(examples)
  add_subdirectory(tests)
endif()
