// Running one operator at once, on Python's arrays.
#pragma once

#include "parameters.h"

namespace frit::python {

/// Returns `out` if there is one, else a new array, or a tuple of them if there are several.
nb::object call_directly(const Parameters& parameters, Arguments& arguments);

}  // namespace frit::python
