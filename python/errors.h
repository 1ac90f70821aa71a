// Frit's C++ errors as Python exceptions.
#pragma once

#include <exception>

namespace frit::python {

/// From now on, an error that leaves a bound function is raised as its class in frit._errors.
void register_errors();

/// Raises `thrown` as its class in frit._errors, for a function that nanobind does not wrap.
/// Python's own exceptions stay as they are.
void set_python_error(const std::exception_ptr& thrown);

}  // namespace frit::python
