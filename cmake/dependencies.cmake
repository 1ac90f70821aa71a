# Finds the system libraries, and names every missing library at once.
find_package(Threads REQUIRED)
# LLVM's static libraries link zlib and zstd, which LLVM's own package does not bring.
find_package(ZLIB QUIET)
find_path(ZSTD_INCLUDE_DIR zstd.h)
find_package(LLVM 19.1 CONFIG QUIET HINTS /usr/lib/llvm-19)
find_package(fmt CONFIG QUIET)
find_package(nlohmann_json CONFIG QUIET)
find_path(CLI11_INCLUDE_DIR CLI/CLI.hpp)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp)
find_path(XXHASH_INCLUDE_DIR xxhash.h)

set(frit_parts library)
if(FRIT_PYTHON)
  list(APPEND frit_parts python)
  find_package(Python 3.10 QUIET COMPONENTS Interpreter Development.Module
                                            ${SKBUILD_SABI_COMPONENT})
endif()
if(FRIT_TESTS)
  list(APPEND frit_parts tests)
  find_package(GTest QUIET)
endif()

function(frit_require_packages parts)
  file(STRINGS ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/debian-packages.txt rows REGEX "^[^#]")
  set(missing "")
  foreach(row IN LISTS rows)
    if(row MATCHES "^([^ ]+) +([^ ]+) +([^ ]+)$")
      if(CMAKE_MATCH_2 IN_LIST parts AND NOT ${CMAKE_MATCH_3})
        string(APPEND missing " ${CMAKE_MATCH_1}")
      endif()
    endif()
  endforeach()
  if(missing)
    message(FATAL_ERROR "Frit needs libraries that are not installed. On Debian 12:\n"
                        "  apt-get install${missing}\n")
  endif()
endfunction()
frit_require_packages("${frit_parts}")

llvm_map_components_to_libnames(FRIT_LLVM_LIBRARIES
  orcjit scalaropts X86CodeGen X86AsmParser AArch64CodeGen NVPTXCodeGen passes)
