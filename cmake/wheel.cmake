# How a wheel is linked, and what goes in it.
#
# A process loads one library of each name, so a wheel that loaded the system's libstdc++, or
# brought its own libz, would displace the newer one that another package needs. A wheel therefore
# links everything statically but glibc, libgcc_s and RE2, whose static library only
# tools/wheels.py has. Only linking differs from an ordinary build, so ccache shares the objects of
# the two.

# Makes whatever links an imported library link this archive in its place.
function(frit_replace_library target archive)
  string(TOUPPER ${CMAKE_BUILD_TYPE} configuration)
  set_target_properties(${target} PROPERTIES IMPORTED_LOCATION_${configuration} ${archive})
endfunction()

# LLVM's static libraries name zlib and zstd as shared libraries.
find_library(FRIT_STATIC_ZLIB libz.a REQUIRED)
find_library(FRIT_STATIC_ZSTD libzstd.a REQUIRED)
frit_replace_library(ZLIB::ZLIB ${FRIT_STATIC_ZLIB})
frit_replace_library(zstd::libzstd_shared ${FRIT_STATIC_ZSTD})

# Distributions have fmt as a shared library only, which loads libstdc++. The header-only fmt
# defines the same functions, and compiling them once is much quicker than in every file.
file(CONFIGURE OUTPUT fmt_functions.cpp CONTENT "#include <fmt/format.h>\n")
add_library(frit_fmt STATIC ${PROJECT_BINARY_DIR}/fmt_functions.cpp)
target_link_libraries(frit_fmt PRIVATE fmt::fmt-header-only)
target_compile_options(frit_fmt PRIVATE -fkeep-inline-functions)
frit_replace_library(fmt::fmt ${PROJECT_BINARY_DIR}/libfrit_fmt.a)
add_dependencies(fmt::fmt frit_fmt)

set(shipped frit frit_python frit_cli)
if(TARGET frit_provider)
  list(APPEND shipped frit_provider)
endif()
foreach(target IN LISTS shipped ITEMS frit_generator)
  # libgcc_s stays shared, since glibc unwinds an ending thread with it. With RPATH in place of
  # RUNPATH, the loader also searches the interpreter's path, and finds a conda environment's copy.
  target_link_options(${target} PRIVATE
    -static-libstdc++ LINKER:--as-needed LINKER:--gc-sections LINKER:--disable-new-dtags)
endforeach()

# Each of the wheel's binaries now has a copy of libstdc++ of its own, and exceptions
# cross between them. So the library exports the parts that must exist once:
# - each thread's record of its exceptions;
# - the allocator of exceptions, whose reserve for when memory has run out no other copy can free;
# - the empty message of a std::runtime_error, which libstdc++ recognises by its address.
# The symbol version FRIT keeps other packages from binding to these parts, or replacing them. The
# empty message is a GNU unique symbol, so a plugin's libstdc++ shares it all the same.
set(runtime_symbols "__cxa_get_globals*; __cxa_allocate_*exception; __cxa_free_*exception;
                     _ZNSs4_Rep20_S_empty_rep*;")
get_target_property(public_map frit VERSION_SCRIPT)
file(READ ${public_map} exports)
string(REPLACE "global:" "global: ${runtime_symbols}" exports "FRIT ${exports}")
file(CONFIGURE OUTPUT exports.map CONTENT "${exports}")
set_target_properties(frit PROPERTIES VERSION_SCRIPT ${PROJECT_BINARY_DIR}/exports.map)

set_target_properties(${shipped} PROPERTIES INSTALL_RPATH $ORIGIN)
install(TARGETS ${shipped} DESTINATION frit)
install(FILES ${PROJECT_BINARY_DIR}/python/frit/ops.pyi DESTINATION frit)
