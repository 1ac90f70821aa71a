// Letting other Python threads run.
#pragma once

#include <nanobind/nanobind.h>

namespace frit::python {

/// Whatever may compile must run so. Another thread may hold one of the compiler's locks while it
/// waits for the GIL, to run an operator that is defined in Python.
template <typename Work>
auto without_gil(const Work& work) {
  const nanobind::gil_scoped_release released;
  return work();
}

}  // namespace frit::python
