# Builds a program as a user would, against the shared library and its generated headers. The
# program is left out of compile_commands.json, so that `make lint` needs nothing built.
function(frit_add_program name source)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE frit::frit frit_warnings)
  target_compile_options(${name} PRIVATE $<$<COMPILE_LANGUAGE:C>:-pedantic>)
  set_target_properties(${name} PROPERTIES
    C_STANDARD 99 C_EXTENSIONS OFF EXPORT_COMPILE_COMMANDS OFF)
endfunction()

# Builds a program as frit_add_program does, with AddressSanitizer. The library is not instrumented,
# but its leaks are still found.
function(frit_add_sanitized_program name source)
  frit_add_program(${name} ${source})
  target_compile_options(${name} PRIVATE -fsanitize=address -g)
  target_link_options(${name} PRIVATE -fsanitize=address)
endfunction()
