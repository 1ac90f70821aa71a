// NumPy's types, reached through Python so that one build works with every version of NumPy.
#pragma once

#include <nanobind/nanobind.h>

#include <optional>

#include "frit/tensor.h"
#include "text.h"

namespace frit::python {

namespace nb = nanobind;

/// Imports NumPy. The functions below need this function to have run.
void initialize_numpy(nb::module_& extension);

bool is_numpy_array(nb::handle object);
bool is_numpy_scalar(nb::handle object);
bool is_numpy_dtype(nb::handle object);

/// An array's memory, by the buffer protocol. No format is asked for, as bfloat16 has none.
struct Buffer : Py_buffer {
  explicit Buffer(nb::handle array) {
    if (PyObject_GetBuffer(array.ptr(), this, PyBUF_STRIDES) != 0) throw nb::python_error();
  }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() { PyBuffer_Release(this); }
};

nb::object dtype_of_array(nb::handle array);

/// What numpy.dtype makes of a type or a dtype. Gives an invalid object for anything else.
nb::object as_numpy_dtype(nb::handle object);

/// Gives the numpy.dtype, which for strings is `object`. bfloat16 and the narrow dtypes import
/// ml_dtypes, and are an UnsupportedError if that package is missing.
nb::handle dtype_to_numpy(DType dtype);

/// Empty for a numpy.dtype that no tensor has, and for a dtype in the other byte order.
std::optional<DType> dtype_from_numpy(nb::handle dtype);

/// A new array with unspecified contents, made by numpy.empty.
nb::object empty_array(nb::handle shape, DType dtype);

/// An array that shares a tensor's memory, and keeps that memory alive. The array is writable
/// unless the tensor is read-only. No stride is negative. Strings are copied.
nb::object tensor_to_numpy(const Tensor& tensor);

/// Copies an array of str or bytes.
Tensor strings_from_numpy(const Role& role, nb::handle array);

/// A new array with the elements of a tensor of any strides, which has to be on the host.
nb::object copy_to_numpy(const Tensor& tensor);

}  // namespace frit::python
