// The producer's side of the DLPack protocol, as the Python array API standard defines it.
#include "device_array.h"

#include <fmt/core.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>

#include <optional>
#include <utility>

#include "bindings.h"
#include "conversions.h"
#include "dlpack_format.h"
#include "gil.h"
#include "numpy.h"

namespace frit::python {
namespace {

using DevicePair = std::pair<int, int>;

// A capsule's struct, and the tensor that it describes. Releasing an export needs no GIL.
template <typename Managed>
struct Export {
  Managed managed;
  Tensor tensor;
};

nb::dlpack::dtype dtype_to_dlpack(DType dtype) {
  using Code = nb::dlpack::dtype_code;
  const std::string_view name = dtype_name(dtype);
  for (const auto& [narrow, code] : kFloat8Codes) {
    if (dtype == narrow) return {code, 8, 1};
  }
  if (is_narrow(dtype))
    throw nb::buffer_error(
        "DLPack has no dtype for elements of under 8 bits that take a byte each");
  Code code = Code::Bool;
  for (const auto& [prefix, named] : {std::pair("int", Code::Int),
                                      {"uint", Code::UInt},
                                      {"float", Code::Float},
                                      {"bfloat", Code::Bfloat}}) {
    if (name.starts_with(prefix)) code = named;
  }
  return {static_cast<uint8_t>(code), static_cast<uint8_t>(8 * dtype_size(dtype)), 1};
}

DevicePair device_to_dlpack(Device device) {
  return {device.is_host() ? nb::device::cpu::value : nb::device::cuda::value, device.index()};
}

// A consumer renames the capsule, and then calls the deleter itself.
template <typename Managed>
void release_if_unused(PyObject* capsule) {
  if (PyCapsule_IsValid(capsule, Managed::kName) == 0) return;
  auto* managed = static_cast<Managed*>(PyCapsule_GetPointer(capsule, Managed::kName));
  managed->deleter(managed);
}

template <typename Managed>
nb::object make_capsule(Managed header, Tensor tensor) {
  auto made = std::make_unique<Export<Managed>>(header, std::move(tensor));
  const Tensor& kept = made->tensor;
  const auto [device_type, device_id] = device_to_dlpack(kept.device());
  made->managed.context = made.get();
  made->managed.deleter = [](Managed* self) {
    delete static_cast<Export<Managed>*>(self->context);
  };
  made->managed.description = {.data = kept.data(),
                               .device = {device_type, device_id},
                               .ndim = static_cast<int32_t>(kept.shape().size()),
                               .dtype = dtype_to_dlpack(kept.dtype()),
                               .shape = const_cast<int64_t*>(kept.shape().data()),
                               .strides = const_cast<int64_t*>(kept.strides().data())};
  nb::object capsule =
      nb::steal(PyCapsule_New(&made->managed, Managed::kName, release_if_unused<Managed>));
  if (!capsule.is_valid()) throw nb::python_error();
  [[maybe_unused]] const auto* owned_by_capsule = made.release();
  return capsule;
}

// The elements are ready, so no stream has to wait for them. The stream matters afterwards: the
// memory must not serve again while the consumer's work uses it. A stream of -1 is any stream.
nb::object export_array(const DeviceArray& array, std::optional<int64_t> stream,
                        std::optional<std::pair<uint32_t, uint32_t>> max_version,
                        std::optional<DevicePair> wanted, std::optional<bool> copy) {
  Device device = array.tensor.device();
  if (wanted == device_to_dlpack({})) device = {};
  if (wanted.value_or(device_to_dlpack(device)) != device_to_dlpack(device)) {
    throw nb::buffer_error("a DeviceArray goes only to its own GPU or to the CPU");
  }
  if (device.is_host() && copy == false)
    throw nb::buffer_error("the CPU needs a copy of a DeviceArray");
  if (stream && (*stream == 0 || *stream < -1)) {
    throw InputError(fmt::format("stream is {}, which DLPack does not allow for CUDA", *stream));
  }
  const bool is_copied = device.is_host() || copy == true;
  Tensor tensor =
      is_copied ? without_gil([&] { return array.tensor.copy_to(device); }) : array.tensor;
  record_stream(tensor, reinterpret_cast<void*>(stream.value_or(kLegacyStream)));
  if (!max_version || max_version->first < kMajorVersion) {
    return make_capsule(Unversioned{}, std::move(tensor));
  }
  return make_capsule(Versioned{.major_version = kMajorVersion,
                                .minor_version = kMinorVersion,
                                .flags = is_copied ? kIsCopied : 0},
                      std::move(tensor));
}

nb::object array_to_numpy(const DeviceArray& array) {
  return tensor_to_numpy(without_gil([&] { return array.tensor.copy_to({}); }));
}

// NumPy casts the result to `dtype` itself.
nb::object as_array(const DeviceArray& array, nb::handle /*dtype*/, std::optional<bool> copy) {
  if (copy == false) throw InputError("NumPy needs a copy of a DeviceArray");
  return array_to_numpy(array);
}

// NumPy says which arrays have a truth value or are a number.
auto converted_by(const char* method) {
  return [method](const DeviceArray& array) { return array_to_numpy(array).attr(method)(); };
}

int64_t length_of(const DeviceArray& array) {
  if (array.tensor.shape().empty()) throw nb::type_error("len() of a DeviceArray of rank 0");
  return array.tensor.shape()[0];
}

void record_use(const DeviceArray& array, int64_t stream) {
  record_stream(array.tensor, reinterpret_cast<void*>(stream));
}

nb::object shape_of(const DeviceArray& array) {
  return shape_to_python({{array.tensor.shape().begin(), array.tensor.shape().end()}});
}

std::string represent_array(const DeviceArray& array) {
  return fmt::format("<frit.DeviceArray of {}, shape {}, on {}>", dtype_name(array.tensor.dtype()),
                     nb::repr(shape_of(array)).c_str(), array.tensor.device().name());
}

nb::object to_device(nb::handle array, nb::handle name) {
  const Device device = device_from_python(name);
  BorrowedArrays borrowed;
  const Tensor tensor = borrowed.borrow({"argument", "array", "to_device"}, array);
  return tensor_to_python(without_gil([&] { return tensor.copy_to(device); }));
}

void release_memory(nb::handle name) {
  const Device device = device_from_python(name);
  without_gil([&] { release_idle_memory(device); });
}

}  // namespace

nb::object tensor_to_python(const Tensor& tensor) {
  return tensor.device().is_host() ? tensor_to_numpy(tensor) : nb::cast(DeviceArray{tensor});
}

nb::object tensor_to_capsule(Tensor tensor) {
  return make_capsule(Unversioned{}, std::move(tensor));
}

Tensor without_owner(const Tensor& tensor) {
  return {tensor.dtype(), tensor.shape(), tensor.data(), {}, nullptr, tensor.device()};
}

Device device_from_python(nb::handle name) {
  if (nb::isinstance<nb::str>(name)) return {name_from_python(name)};
  throw InputError("device must be a name such as 'cuda', not " + class_name(name));
}

void define_devices(nb::module_& extension) {
  nb::class_<DeviceArray>(extension, "DeviceArray",
                          "An array on a GPU. Any consumer of DLPack can share its memory.")
      .def_prop_ro("shape", shape_of)
      .def_prop_ro("dtype",
                   [](const DeviceArray& array) { return dtype_to_numpy(array.tensor.dtype()); })
      .def_prop_ro("device", [](const DeviceArray& array) { return array.tensor.device().name(); })
      .def("numpy", array_to_numpy, "A NumPy array with a copy of the elements.")
      .def("record_stream", record_use, nb::arg("stream"),
           "Says that work on the CUDA stream with this handle uses the array.")
      .def("__bool__", converted_by("__bool__"))
      .def("__int__", converted_by("__int__"))
      .def("__float__", converted_by("__float__"))
      .def("__len__", length_of)
      .def("__array__", as_array, nb::arg("dtype") = nb::none(), nb::arg("copy") = nb::none())
      .def("__dlpack__", export_array, nb::kw_only(), nb::arg("stream") = nb::none(),
           nb::arg("max_version") = nb::none(), nb::arg("dl_device") = nb::none(),
           nb::arg("copy") = nb::none())
      .def("__dlpack_device__",
           [](const DeviceArray& array) { return device_to_dlpack(array.tensor.device()); })
      .def("__repr__", represent_array);
  extension.def("to_device", to_device, nb::arg("array").none(), nb::arg("device").none());
  extension.def("release_idle_memory", release_memory, nb::arg("device").none());
}

}  // namespace frit::python
