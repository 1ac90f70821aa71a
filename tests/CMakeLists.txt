# One binary for all the C++ tests, since each link takes in LLVM.
file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS *.cpp)
add_executable(frit_tests ${test_sources})
target_include_directories(frit_tests PRIVATE .)
target_link_libraries(frit_tests PRIVATE frit_objects frit_warnings GTest::gtest_main)
# The tests spend their time in the library, so optimising them would only slow the build.
target_compile_options(frit_tests PRIVATE -O0)

include(GoogleTest)
gtest_discover_tests(frit_tests DISCOVERY_MODE PRE_TEST)
