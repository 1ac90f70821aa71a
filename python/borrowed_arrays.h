// A call's Python arrays, seen as tensors.
#pragma once

#include <nanobind/nanobind.h>

#include <memory>
#include <utility>
#include <vector>

#include "dlpack.h"
#include "frit/tensor.h"
#include "text.h"

namespace frit::python {

namespace nb = nanobind;

/// Views NumPy arrays and scalars and DLPack objects, and holds on to their memory. A
/// `BorrowedArrays` must be made and destroyed under the GIL. The tensors own no Python object, so
/// they can be used without the GIL.
class BorrowedArrays {
 public:
  /// An array that no tensor can view, such as a big-endian array, is copied.
  Tensor borrow(const Role& role, nb::handle object);
  /// An array that no tensor can view is copied, and gets what was written only when `write_back`
  /// runs.
  Tensor borrow_writable(const Role& role, nb::handle object);
  void write_back() const;

 private:
  Tensor borrow_numpy(const Role& role, nb::handle array, Access access);
  Tensor borrow_copy(const Role& role, nb::handle array, Access access);
  Tensor borrow_dlpack(const Role& role, nb::handle producer, Access access);

  std::vector<nb::object> arrays_;
  std::vector<std::shared_ptr<void>> dlpack_owners_;
  /// Each array that is to be written, and the copy that takes its place.
  std::vector<std::pair<nb::object, nb::object>> stand_ins_;
};

}  // namespace frit::python
