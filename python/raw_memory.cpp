// Arrays over memory that another library owns, on the host or on a GPU. frit.onnxruntime builds
// its OrtValues from these functions.
#include <nanobind/stl/vector.h>

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "bindings.h"
#include "conversions.h"
#include "device_array.h"
#include "dlpack.h"
#include "gil.h"

namespace frit::python {
namespace {

// A view of a contiguous tensor that keeps `owner`. A consumer of DLPack may drop the view on any
// thread, and even after Python has gone.
template <typename Owner>
Tensor keeping(const Tensor& tensor, Owner owner) {
  std::shared_ptr<void> kept(new Owner(std::move(owner)), [](Owner* held) {
    if (Py_IsInitialized() == 0) return;
    const nb::gil_scoped_acquire acquired;
    delete held;
  });
  return {tensor.dtype(), tensor.shape(), tensor.data(), {}, std::move(kept), tensor.device()};
}

nb::object view_memory(uintptr_t address, nb::handle dtype, std::vector<int64_t> shape,
                       nb::handle device) {
  const DType element = dtype_from_python({"argument", "dtype"}, dtype);
  if (element == DType::kString) throw InputError("strings cannot be given by their address");
  return tensor_to_python({element, std::move(shape), reinterpret_cast<void*>(address),
                           /*strides=*/{}, /*owner=*/nullptr, device_from_python(device)});
}

uintptr_t address_of(nb::handle array) {
  BorrowedArrays borrowed;
  return reinterpret_cast<uintptr_t>(borrowed.borrow({"the array"}, array).data());
}

void copy_into(nb::handle source, nb::handle target) {
  BorrowedArrays borrowed;
  const Tensor from = borrowed.borrow({"the source"}, source);
  const Tensor to = borrowed.borrow_writable({"the destination"}, target);
  without_gil([&] { copy_tensor(from, to); });
  borrowed.write_back();
}

// Takes a producer or a capsule. A strided tensor is copied.
nb::object from_dlpack(nb::handle producer) {
  const Role role{"the tensor"};
  DLPackView view = PyCapsule_CheckExact(producer.ptr())
                        ? import_capsule(role, producer)
                        : import_dlpack(role, producer, Access::kRead);
  const Tensor& tensor = view.tensor;
  if (!tensor.is_contiguous())
    return tensor_to_python(without_gil([&] { return tensor.copy_to(tensor.device()); }));
  return tensor_to_python(keeping(tensor, std::move(view.owner)));
}

// NumPy's own `__dlpack__` refuses read-only arrays and the dtypes of ml_dtypes.
nb::object host_array_to_capsule(nb::handle array) {
  const Role role{"the array"};
  auto borrowed = std::make_unique<BorrowedArrays>();
  const Tensor tensor = borrowed->borrow(role, array);
  if (tensor.dtype() == DType::kString) role.refuse("holds strings, which DLPack cannot pass on");
  if (!tensor.is_contiguous()) role.refuse("is not contiguous");
  return tensor_to_capsule(keeping(tensor, std::move(borrowed)));
}

}  // namespace

void define_raw_memory(nb::module_& extension) {
  extension.def("view_memory", view_memory);
  extension.def("address_of", address_of);
  extension.def("copy_into", copy_into);
  extension.def("from_dlpack", from_dlpack);
  extension.def("host_array_to_capsule", host_array_to_capsule);
}

}  // namespace frit::python
