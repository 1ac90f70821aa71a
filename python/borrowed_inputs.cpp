#include "borrowed_inputs.h"

#include <fmt/core.h>
#include <nanobind/ndarray.h>

#include "numpy.h"
#include "text.h"

namespace frit::python {
namespace {

[[noreturn]] void refuse(std::string_view name, std::string_view problem) {
  throw InputError(fmt::format("input '{}' {}", name, problem));
}

// An array's memory, by the buffer protocol. No format is asked for, as bfloat16 has none.
struct Buffer : Py_buffer {
  explicit Buffer(nb::handle array) {
    if (PyObject_GetBuffer(array.ptr(), this, PyBUF_STRIDES) != 0) throw nb::python_error();
  }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() { PyBuffer_Release(this); }
};

std::optional<DType> dtype_from_dlpack(nb::dlpack::dtype dtype) {
  using Code = nb::dlpack::dtype_code;
  const auto sized = [&](const char* kind) {
    return dtype_from_name(fmt::format("{}{}", kind, dtype.bits));
  };
  if (dtype.lanes != 1) return std::nullopt;
  switch (static_cast<Code>(dtype.code)) {
    case Code::Int: return sized("int");
    case Code::UInt: return sized("uint");
    case Code::Float: return sized("float");
    case Code::Bfloat: return sized("bfloat");
    case Code::Bool: return dtype.bits == 8 ? std::optional(DType::kBool) : std::nullopt;
    default: return std::nullopt;
  }
}

}  // namespace

BorrowedInputs::BorrowedInputs(const nb::dict& inputs) {
  for (const auto [key, value] : inputs) {
    std::string name = name_from_python(key);
    Tensor tensor = is_numpy_array(value) ? borrow_numpy(name, value) : borrow_dlpack(name, value);
    tensors_.emplace(std::move(name), std::move(tensor));
  }
}

Tensor BorrowedInputs::borrow_numpy(std::string_view name, nb::handle array) {
  const nb::object numpy_dtype = array.attr("dtype");
  const std::optional<DType> dtype = dtype_from_numpy(numpy_dtype);
  if (!dtype) {
    if (nb::cast<bool>(numpy_dtype.attr("isnative"))) {
      refuse(name, fmt::format("has dtype {}, which no tensor can have",
                               nb::str(nb::handle(numpy_dtype)).c_str()));
    }
    return borrow_numpy(name, array.attr("astype")(numpy_dtype.attr("newbyteorder")("=")));
  }

  const auto buffer = std::make_shared<Buffer>(array);
  std::vector<int64_t> strides(buffer->ndim);
  for (int axis = 0; axis < buffer->ndim; ++axis) {
    // A field of a packed record can be a fractional number of elements from the next.
    if (buffer->strides[axis] % buffer->itemsize != 0) {
      return borrow_numpy(name, array.attr("copy")());
    }
    strides[axis] = buffer->strides[axis] / buffer->itemsize;
  }
  loans_.push_back(buffer);
  std::vector<int64_t> shape(buffer->shape, buffer->shape + buffer->ndim);
  return {*dtype, std::move(shape), buffer->buf, std::move(strides)};
}

Tensor BorrowedInputs::borrow_dlpack(std::string_view name, nb::handle producer) {
  if (!nb::hasattr(producer, "__dlpack__")) {
    refuse(name, fmt::format("must be a NumPy array, a scalar or an object with DLPack, not {}",
                             class_name(producer)));
  }
  const auto array = std::make_shared<nb::ndarray<nb::ro>>();
  if (!nb::try_cast(producer, *array, /*convert=*/false)) {
    refuse(name,
           fmt::format("is a {} that refuses to share its memory by DLPack", class_name(producer)));
  }
  if (array->device_type() != nb::device::cpu::value &&
      array->device_type() != nb::device::cuda_host::value) {
    refuse(name, "is not in the CPU's memory");
  }
  const std::optional<DType> dtype = dtype_from_dlpack(array->dtype());
  if (!dtype) refuse(name, "has a dtype which no tensor can have");

  loans_.push_back(array);
  std::vector<int64_t> shape(array->shape_ptr(), array->shape_ptr() + array->ndim());
  std::vector<int64_t> strides(array->stride_ptr(), array->stride_ptr() + array->ndim());
  return {*dtype, std::move(shape), const_cast<void*>(array->data()), std::move(strides)};
}

}  // namespace frit::python
