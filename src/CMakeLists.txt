file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
frit_units(sources ${sources})

# The page of `frit explain --html` is one string in the library.
set(page explain/page)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page}.html ${page}.css ${page}.js)
file(READ ${page}.css page_style)
file(READ ${page}.js page_script)
file(READ ${page}.html page_frame)
string(CONFIGURE "${page_frame}" page_text @ONLY)
file(CONFIGURE OUTPUT page_template.cpp @ONLY CONTENT [[
#include <string_view>
namespace frit::explain {
extern const std::string_view kPageTemplate = R"page(@page_text@)page";
}
]])
list(APPEND sources ${CMAKE_CURRENT_BINARY_DIR}/page_template.cpp)

# The tests link these objects directly, since the shared library hides everything internal.
add_library(frit_objects OBJECT ${sources})
target_include_directories(frit_objects PUBLIC . ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(frit_objects PUBLIC fmt::fmt ${RE2_LIBRARY} Threads::Threads ${FRIT_LLVM_LIBRARIES}
                                   PRIVATE frit_warnings nlohmann_json::nlohmann_json)
# A cache tells one build from another by it.
target_link_options(frit_objects PUBLIC LINKER:--build-id=sha1)
# A contracted multiply-add would change what the interpreter computes.
target_compile_options(frit_objects PRIVATE -ffp-contract=off)
set(llvm_options -isystem ${LLVM_INCLUDE_DIRS})
# With AddressSanitizer, LLVM's headers would poison memory that its plain libraries then hand out.
if(FRIT_SANITIZE)
  list(APPEND llvm_options -fno-sanitize=address)
endif()
set(llvm_units ${sources})
list(FILTER llvm_units INCLUDE REGEX "/llvm/unit.cpp$")
set_source_files_properties(${llvm_units} PROPERTIES COMPILE_OPTIONS "${llvm_options}")

add_library(frit SHARED)
target_include_directories(frit PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(frit PUBLIC cxx_std_20)
target_link_libraries(frit PRIVATE frit_objects)
# LLVM's symbols stay hidden: a Python process often holds a second LLVM.
# The library is never unloaded, since its pool's threads run until the process ends.
target_link_options(frit PRIVATE
  LINKER:--version-script=$<TARGET_PROPERTY:VERSION_SCRIPT> LINKER:-z,nodelete
  LINKER:--gc-sections LINKER:--as-needed LINKER:--no-undefined)
set_target_properties(frit PROPERTIES
  VERSION_SCRIPT ${CMAKE_CURRENT_SOURCE_DIR}/exports.map
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
