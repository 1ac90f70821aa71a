# An emulated CUDA driver for the tests, which shares no code with Frit. This folder can also be
# configured on its own, with -DPython_EXECUTABLE naming the Python that has NVIDIA's packages.
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  cmake_minimum_required(VERSION 3.25)
  project(cuda_emulator LANGUAGES CXX)
  set(CMAKE_CXX_STANDARD 20)
  set(CMAKE_CXX_EXTENSIONS OFF)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers -Wno-restrict -Werror)
  include(../../cmake/units.cmake)
  include(../../cmake/cuda.cmake)
endif()

file(GLOB_RECURSE emulator_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
frit_units(emulator_sources ${emulator_sources})
add_library(cuda_emulator SHARED ${emulator_sources})
set_target_properties(cuda_emulator PROPERTIES
  OUTPUT_NAME cuda
  SOVERSION 1
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/cuda-emulator
  CXX_VISIBILITY_PRESET hidden
  VISIBILITY_INLINES_HIDDEN ON
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_include_directories(cuda_emulator PRIVATE .)
target_include_directories(cuda_emulator SYSTEM PRIVATE ${FRIT_CUDA_INCLUDE_DIR})
target_link_libraries(cuda_emulator PRIVATE $<TARGET_NAME_IF_EXISTS:frit_warnings>)
target_link_options(cuda_emulator PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:--no-undefined)
# Integers wrap and products round as in PTX, and a register's bytes are read as several types. The
# last three options let loops over lanes vectorise.
target_compile_options(cuda_emulator PRIVATE
  -O2 -fwrapv -ffp-contract=off -fno-strict-aliasing
  -ftree-vectorize -fno-math-errno -fno-trapping-math)

# The library runs where it is built, so it uses that machine's vectors and its FMA instruction.
include(CheckCXXSourceRuns)
check_cxx_source_runs([[
  int main() { return !(__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")); }
]] CUDA_EMULATOR_HAS_AVX2)
if(CUDA_EMULATOR_HAS_AVX2)
  target_compile_options(cuda_emulator PRIVATE -march=x86-64-v3)
endif()
