// A call's Python arrays, seen as tensors.
#pragma once

#include <nanobind/nanobind.h>

#include <memory>
#include <vector>

#include "frit/model.h"

namespace frit::python {

namespace nb = nanobind;

/// Views NumPy arrays and DLPack objects, and holds on to their memory. It must be made and
/// destroyed under the GIL; the tensors own no Python object, so they can be used without it.
class BorrowedInputs {
 public:
  explicit BorrowedInputs(const nb::dict& inputs);

  const Inputs& tensors() const { return tensors_; }

 private:
  Tensor borrow_numpy(std::string_view name, nb::handle array);
  Tensor borrow_dlpack(std::string_view name, nb::handle producer);

  std::vector<std::shared_ptr<void>> loans_;
  Inputs tensors_;
};

}  // namespace frit::python
