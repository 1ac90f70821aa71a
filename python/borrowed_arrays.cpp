#include "borrowed_arrays.h"

#include <fmt/core.h>

#include "device_array.h"
#include "numpy.h"

namespace frit::python {
namespace {

// Few calls have more arrays, so the list seldom has to grow.
constexpr size_t kUsualArrays = 4;

// Converts only the distinct elements. An axis with a stride of 0 stays broadcast, since such an
// array may stand for more elements than memory holds.
nb::object converted_once(nb::handle array, nb::handle dtype) {
  nb::list index;
  for (const nb::handle stride : array.attr("strides")) {
    index.append(nb::slice(nb::none(),
                           nb::cast<int64_t>(stride) == 0 ? nb::object(nb::int_(1)) : nb::none(),
                           nb::none()));
  }
  index.append(nb::ellipsis());
  const nb::object distinct = array[nb::tuple(index)].attr("astype")(dtype);
  return nb::module_::import_("numpy").attr("broadcast_to")(distinct, array.attr("shape"));
}

}  // namespace

Tensor BorrowedArrays::borrow(const Role& role, nb::handle object) {
  if (is_numpy_array(object)) return borrow_numpy(role, object, Access::kRead);
  if (is_numpy_scalar(object)) return borrow_numpy(role, object.attr("__array__")(), Access::kRead);
  if (!nb::hasattr(object, "__dlpack__")) {
    role.refuse(fmt::format("must be a NumPy array, a scalar or an object with DLPack, not {}",
                            class_name(object)));
  }
  return borrow_dlpack(role, object, Access::kRead);
}

Tensor BorrowedArrays::borrow_writable(const Role& role, nb::handle object) {
  if (is_numpy_array(object)) return borrow_numpy(role, object, Access::kWrite);
  if (!nb::hasattr(object, "__dlpack__")) {
    role.refuse(
        fmt::format("must be a NumPy array or an object with DLPack, not {}", class_name(object)));
  }
  return borrow_dlpack(role, object, Access::kWrite);
}

void BorrowedArrays::write_back() const {
  for (const auto& [array, copy] : stand_ins_) array[nb::ellipsis()] = copy;
}

Tensor BorrowedArrays::borrow_numpy(const Role& role, nb::handle array, Access access) {
  const nb::object numpy_dtype = dtype_of_array(array);
  const std::optional<DType> dtype = dtype_from_numpy(numpy_dtype);
  if (!dtype && nb::cast<bool>(numpy_dtype.attr("isnative"))) {
    role.refuse(fmt::format("has dtype {}, which no tensor can have",
                            nb::str(nb::handle(numpy_dtype)).c_str()));
  }
  if (dtype == DType::kString) {
    if (access == Access::kWrite) role.refuse("cannot take strings");
    return strings_from_numpy(role, array);
  }
  const Buffer buffer(array);
  if (access == Access::kWrite && buffer.readonly != 0) role.refuse("is read-only");
  if (!dtype) return borrow_copy(role, array, access);

  std::vector<int64_t> strides(buffer.ndim);
  for (int axis = 0; axis < buffer.ndim; ++axis) {
    // A field of a packed record can be a fractional number of elements from the next.
    if (buffer.strides[axis] % buffer.itemsize != 0) return borrow_copy(role, array, access);
    strides[axis] = buffer.strides[axis] / buffer.itemsize;
  }
  // An array's memory stays where it is for as long as there is a second reference to the array.
  arrays_.reserve(kUsualArrays);
  arrays_.push_back(nb::borrow(array));
  return {*dtype, {buffer.shape, buffer.shape + buffer.ndim}, buffer.buf, std::move(strides)};
}

Tensor BorrowedArrays::borrow_copy(const Role& role, nb::handle array, Access access) {
  const nb::object native = dtype_of_array(array).attr("newbyteorder")("=");
  const nb::object copy =
      access == Access::kWrite ? array.attr("astype")(native) : converted_once(array, native);
  if (access == Access::kWrite) stand_ins_.emplace_back(nb::borrow(array), copy);
  return borrow_numpy(role, copy, access);
}

Tensor BorrowedArrays::borrow_dlpack(const Role& role, nb::handle producer, Access access) {
  if (nb::isinstance<DeviceArray>(producer)) {
    if (!nb::inst_ready(producer)) role.refuse("is a DeviceArray that Frit did not make");
    // The view owns nothing, or else a kept plan would keep the array's memory.
    arrays_.push_back(nb::borrow(producer));
    return without_owner(nb::inst_ptr<DeviceArray>(producer)->tensor);
  }
  DLPackView view = import_dlpack(role, producer, access);
  dlpack_owners_.push_back(std::move(view.owner));
  return std::move(view.tensor);
}

}  // namespace frit::python
