# The frit command. It uses the library as any other program would.
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
frit_units(sources ${sources})
add_executable(frit_cli ${sources})
target_include_directories(frit_cli PRIVATE .)
target_include_directories(frit_cli SYSTEM PRIVATE ${CLI11_INCLUDE_DIR})
target_link_libraries(frit_cli PRIVATE
  frit::frit frit_warnings fmt::fmt nlohmann_json::nlohmann_json ${MINIZIP_LIBRARY} ZLIB::ZLIB
  Threads::Threads)
set_target_properties(frit_cli PROPERTIES
  OUTPUT_NAME frit
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
