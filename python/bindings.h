// The parts of frit._core. Each `define_` function adds its part's classes and functions to the
// extension.
#pragma once

#include <nanobind/nanobind.h>

namespace frit::python {

void define_devices(nanobind::module_& extension);
void define_raw_memory(nanobind::module_& extension);
void define_graphs(nanobind::module_& extension);
void define_registry(nanobind::module_& extension);
void define_functions(nanobind::module_& extension);
void define_user_operators(nanobind::module_& extension);

}  // namespace frit::python
