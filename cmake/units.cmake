# Makes one translation unit of each folder's C++ files, and sets `result` to the list of units. A
# typical file spends more time on the standard library's headers and templates than on its own
# code, and a unit pays for those once. The files of a folder share their anonymous namespace, so
# each name in it must be distinct.
#
# The sources are relative to the current source folder, which must be on the include path. CMake's
# own UNITY_BUILD writes absolute paths, with which two checkouts could share no cached result.
function(frit_units result)
  set(units "")
  foreach(source IN LISTS ARGN)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(APPEND CMAKE_CURRENT_BINARY_DIR units ${folder} unit.cpp OUTPUT_VARIABLE unit)
    list(APPEND units ${unit})
    string(MD5 key ${unit})
    string(APPEND text_of_${key} "#include \"${source}\"  // NOLINT(bugprone-suspicious-include)\n")
  endforeach()
  list(REMOVE_DUPLICATES units)
  foreach(unit IN LISTS units)
    string(MD5 key ${unit})
    file(CONFIGURE OUTPUT ${unit} CONTENT "${text_of_${key}}")
  endforeach()
  set(${result} ${units} PARENT_SCOPE)
endfunction()
