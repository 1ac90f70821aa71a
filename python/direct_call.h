// Running one operator at once, on Python's arrays.
#pragma once

#include "parameters.h"

namespace frit::python {

/// Returns `out` if the call gives it. Otherwise returns a new array, or a tuple of new arrays if
/// there are several results.
nb::object call_directly(const Parameters& parameters, Arguments& arguments);

}  // namespace frit::python
