file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
file(GLOB llvm_sources CONFIGURE_DEPENDS cpu/llvm/*.cpp)

# The tests link these objects directly, since the shared library hides everything internal.
add_library(frit_objects OBJECT ${sources})
target_include_directories(frit_objects PUBLIC . ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(frit_objects PUBLIC fmt::fmt Threads::Threads ${FRIT_LLVM_LIBRARIES}
                                   PRIVATE frit_warnings)
# A contracted multiply-add would change what the interpreter computes.
target_compile_options(frit_objects PRIVATE -ffp-contract=off)
# With AddressSanitizer, LLVM's headers would poison memory that its plain libraries then hand out.
set_source_files_properties(${llvm_sources} PROPERTIES
  COMPILE_OPTIONS "-isystem;${LLVM_INCLUDE_DIRS};$<$<BOOL:${FRIT_SANITIZE}>:-fno-sanitize=address>")

add_library(frit SHARED)
target_include_directories(frit PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_compile_features(frit PUBLIC cxx_std_20)
target_link_libraries(frit PRIVATE frit_objects)
# LLVM's symbols stay hidden: a Python process often holds a second LLVM.
target_link_options(frit PRIVATE
  LINKER:--exclude-libs,ALL LINKER:--gc-sections LINKER:--as-needed LINKER:--no-undefined)
set_target_properties(frit PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
