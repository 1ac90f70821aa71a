// NumPy's types, reached through Python so that one build works with every version of NumPy.
#pragma once

#include <nanobind/nanobind.h>

#include <optional>

#include "frit/tensor.h"

namespace frit::python {

namespace nb = nanobind;

/// Imports NumPy. The functions below need this to have run.
void initialize_numpy(nb::module_& extension);

bool is_numpy_array(nb::handle object);

/// A numpy.dtype. bfloat16 imports ml_dtypes, and is an UnsupportedError without it.
nb::handle dtype_to_numpy(DType dtype);

/// Empty for a numpy.dtype that no tensor has, and for one in the other byte order.
std::optional<DType> dtype_from_numpy(nb::handle dtype);

/// A writable array that shares a contiguous tensor's memory, and keeps it alive.
nb::object tensor_to_numpy(const Tensor& tensor);

}  // namespace frit::python
