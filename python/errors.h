// Frit's C++ errors as Python exceptions.
#pragma once

namespace frit::python {

/// From now on, an error that leaves a bound function is raised as its class in frit._errors.
void register_errors();

}  // namespace frit::python
