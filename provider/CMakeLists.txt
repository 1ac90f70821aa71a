# The execution provider for ONNX Runtime. It is a plugin, and so needs only ONNX Runtime's headers.
find_path(ONNXRUNTIME_INCLUDE_DIR onnxruntime_ep_c_api.h
          PATH_SUFFIXES onnxruntime onnxruntime/core/session)
set(api_line "")
if(ONNXRUNTIME_INCLUDE_DIR)
  file(STRINGS ${ONNXRUNTIME_INCLUDE_DIR}/onnxruntime_c_api.h api_line
       REGEX "^#define ORT_API_VERSION ")
endif()
string(REGEX MATCH "[0-9]+" api_version "${api_line}")
if(NOT api_version GREATER_EQUAL 24)
  message(STATUS "Leaving out the execution provider for ONNX Runtime: ONNXRUNTIME_INCLUDE_DIR "
                 "names no folder with the headers of ONNX Runtime 1.24 or later")
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
frit_units(sources ${sources})
add_library(frit_provider MODULE ${sources})
target_include_directories(frit_provider PRIVATE . ${PROJECT_SOURCE_DIR}/src)
target_include_directories(frit_provider SYSTEM PRIVATE ${ONNXRUNTIME_INCLUDE_DIR})
target_compile_definitions(frit_provider PRIVATE ORT_API_MANUAL_INIT)
target_link_libraries(frit_provider PRIVATE frit::frit frit_warnings fmt::fmt)
target_link_options(frit_provider PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:--no-undefined)
set_target_properties(frit_provider PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
if(FRIT_PYTHON)
  file(CREATE_LINK ${PROJECT_BINARY_DIR}/libfrit_provider.so
       ${PROJECT_BINARY_DIR}/python/frit/libfrit_provider.so SYMBOLIC)
endif()
