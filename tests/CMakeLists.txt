# One binary for all the C++ tests, since each link takes in LLVM.
file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
list(FILTER test_sources EXCLUDE REGEX "^(cli|cuda_emulator|cuda_runtime|fuzz|python|wrappers)/")
frit_units(test_sources ${test_sources})
add_executable(frit_tests ${test_sources})
target_include_directories(frit_tests PRIVATE .)
target_link_libraries(frit_tests PRIVATE frit_objects frit_warnings GTest::gtest_main)
target_compile_definitions(frit_tests PRIVATE FRIT_TESTS_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}")
# The tests spend their time in the library, so optimising them would only slow the build.
target_compile_options(frit_tests PRIVATE -O0)
# The tests count allocations with an operator new of their own, which would clash with
# ThreadSanitizer's.
if(FRIT_SANITIZE STREQUAL thread)
  target_link_options(frit_tests PRIVATE -fno-sanitize-link-c++-runtime)
endif()

include(GoogleTest)
# The tests have no cache, so that the sanitizers see code being generated.
set(no_cache ENVIRONMENT FRIT_CACHE_DIR=)
gtest_discover_tests(frit_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 TEST_FILTER -Emulated.*
                     PROPERTIES ${no_cache})

# Only a build with FRIT_SANITIZE=fuzzer-no-link can link the fuzzers, but the linter reads them in
# any build.
foreach(name IN ITEMS onnx_reader npy_reader npz_reader)
  add_executable(frit_fuzz_${name} EXCLUDE_FROM_ALL fuzz/${name}.cpp)
  target_include_directories(frit_fuzz_${name} PRIVATE ../cli)
  target_link_libraries(frit_fuzz_${name} PRIVATE frit_objects frit_warnings -fsanitize=fuzzer)
endforeach()
target_sources(frit_fuzz_npy_reader PRIVATE ../cli/npy.cpp)
target_sources(frit_fuzz_npz_reader PRIVATE ../cli/npy.cpp ../cli/npz.cpp)
target_link_libraries(frit_fuzz_npz_reader PRIVATE ${MINIZIP_LIBRARY} ZLIB::ZLIB)

# The C interface and the generated wrappers are tested as users see them.
frit_add_program(frit_wrappers_test wrappers/ops_test.cpp)
target_link_libraries(frit_wrappers_test PRIVATE GTest::gtest_main)
target_compile_options(frit_wrappers_test PRIVATE -O0)
gtest_discover_tests(frit_wrappers_test DISCOVERY_MODE PRE_TEST PROPERTIES ${no_cache})

# The parts of the command that no model can be made to exercise.
frit_add_program(frit_cli_test cli/comparison_test.cpp)
target_sources(frit_cli_test PRIVATE ../cli/comparison.cpp ../cli/preview.cpp)
target_include_directories(frit_cli_test PRIVATE ../cli)
target_link_libraries(frit_cli_test PRIVATE fmt::fmt GTest::gtest_main)
target_compile_options(frit_cli_test PRIVATE -O0)
gtest_discover_tests(frit_cli_test DISCOVERY_MODE PRE_TEST)

foreach(name IN ITEMS calls errors graphs plain)
  frit_add_sanitized_program(frit_c_${name}_test c/${name}_test.c)
  target_link_libraries(frit_c_${name}_test PRIVATE Threads::Threads)
  target_compile_options(frit_c_${name}_test PRIVATE -O0)
  add_test(NAME C.${name} COMMAND frit_c_${name}_test)
  set_tests_properties(C.${name} PROPERTIES ENVIRONMENT
                       "ASAN_OPTIONS=detect_leaks=1;FRIT_CACHE_DIR=")
endforeach()

# The sanitizers' builds have no Python, and so no cuda.h.
include(../cmake/cuda.cmake)
if(FRIT_CUDA_INCLUDE_DIR)
  add_subdirectory(cuda_emulator)

  # These programs call the driver themselves, so Frit finds the emulator that they have loaded.
  frit_add_program(frit_cuda_runtime_test cuda_runtime/plan_test.cpp)
  target_sources(frit_cuda_runtime_test PRIVATE cuda_runtime/driver_api_test.cpp)
  target_include_directories(frit_cuda_runtime_test PRIVATE ../src)
  target_link_libraries(frit_cuda_runtime_test PRIVATE GTest::gtest_main)
  gtest_discover_tests(frit_cuda_runtime_test DISCOVERY_MODE PRE_TEST PROPERTIES ${no_cache})
  frit_add_sanitized_program(frit_c_cuda_test c/cuda_test.c)
  add_test(NAME C.cuda COMMAND frit_c_cuda_test)
  set_tests_properties(C.cuda PROPERTIES ENVIRONMENT "ASAN_OPTIONS=detect_leaks=1;FRIT_CACHE_DIR=")
  foreach(program IN ITEMS frit_cuda_runtime_test frit_c_cuda_test)
    target_include_directories(${program} SYSTEM PRIVATE ${FRIT_CUDA_INCLUDE_DIR})
    target_link_libraries(${program} PRIVATE cuda_emulator)
    target_compile_options(${program} PRIVATE -O0)
  endforeach()
endif()
