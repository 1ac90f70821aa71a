// frit.DeviceArray: a result that stays on a GPU, for any consumer of DLPack.
#pragma once

#include <nanobind/nanobind.h>

#include "frit/tensor.h"

namespace frit::python {

namespace nb = nanobind;

struct DeviceArray {
  /// Row-major, and with no unfinished work of Frit's.
  Tensor tensor;
};

/// A NumPy array or a frit.DeviceArray that shares a contiguous tensor's memory.
nb::object tensor_to_python(const Tensor& tensor);

/// An unversioned DLPack capsule that shares a tensor's memory.
nb::object tensor_to_capsule(Tensor tensor);

/// A view of a contiguous tensor that does not keep its memory alive.
Tensor without_owner(const Tensor& tensor);

/// Takes a device's name.
Device device_from_python(nb::handle name);

}  // namespace frit::python
