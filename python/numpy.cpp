#include "numpy.h"

#include <fmt/core.h>
#include <nanobind/stl/string_view.h>

#include <algorithm>
#include <array>
#include <unordered_map>
#include <vector>

#include "frit/error.h"

namespace frit::python {
namespace {

// These references are never dropped, since destructors of statics run after Python has gone.
nb::handle array_class;
nb::handle scalar_class;
nb::handle dtype_class;
nb::handle dtype_attribute;
nb::handle empty_function;
std::array<nb::handle, static_cast<size_t>(DType::kString) + 1> known_dtypes;

// The `base` of an output array.
struct Memory {
  Tensor tensor;
};

int export_memory(PyObject* self, Py_buffer* view, int flags) {
  const Tensor& tensor = nb::inst_ptr<Memory>(self)->tensor;
  int64_t elements = std::min<int64_t>(tensor.size(), 1);
  for (size_t axis = 0; axis < tensor.shape().size() && elements > 0; ++axis) {
    elements += (tensor.shape()[axis] - 1) * tensor.strides()[axis];
  }
  return PyBuffer_FillInfo(view, self, tensor.data(), elements * dtype_size(tensor.dtype()),
                           tensor.is_read_only() ? 1 : 0, flags);
}

bool is_instance(nb::handle object, nb::handle type) {
  return PyObject_TypeCheck(object.ptr(), reinterpret_cast<PyTypeObject*>(type.ptr())) != 0;
}

// What numpy.dtype takes for a dtype.
nb::object dtype_argument(DType dtype) {
  if (dtype == DType::kString) return nb::str("object");
  nb::object name = nb::cast(dtype_name(dtype));
  if (dtype != DType::kBFloat16 && dtype <= DType::kFloat64) return name;
  try {
    return nb::module_::import_("ml_dtypes").attr(name);
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_ImportError) && !error.matches(PyExc_AttributeError)) throw;
    throw UnsupportedError(fmt::format("NumPy has no {} of its own: pip install {}ml_dtypes",
                                       dtype_name(dtype),
                                       error.matches(PyExc_ImportError) ? "" : "--upgrade "));
  }
}

// Equal strings share one object, which saves most of the work for labels.
nb::object strings_to_numpy(const Tensor& tensor, nb::handle shape) {
  std::unordered_map<const char*, nb::object> made;
  nb::list texts;
  for (const std::string_view text : tensor.strings()) {
    nb::object& known = made[text.data()];
    if (!known.is_valid()) known = nb::str(text.data(), text.size());
    texts.append(known);
  }
  nb::object array = empty_array(nb::int_(tensor.size()), DType::kString);
  array[nb::ellipsis()] = texts;
  return array.attr("reshape")(shape);
}

std::string_view utf8_of(const Role& role, nb::handle element) {
  if (nb::isinstance<nb::bytes>(element)) {
    const auto bytes = nb::borrow<nb::bytes>(element);
    return {bytes.c_str(), bytes.size()};
  }
  if (!nb::isinstance<nb::str>(element))
    role.refuse(
        fmt::format("holds an object of the class {} among its strings", class_name(element)));
  Py_ssize_t size = 0;
  const char* text = PyUnicode_AsUTF8AndSize(element.ptr(), &size);
  if (text != nullptr) return {text, static_cast<size_t>(size)};
  PyErr_Clear();
  role.refuse("holds a string with a lone surrogate, which is not valid UTF-8");
}

}  // namespace

void initialize_numpy(nb::module_& extension) {
  const nb::module_ numpy = nb::module_::import_("numpy");
  array_class = nb::getattr(numpy, "ndarray").release();
  dtype_class = nb::getattr(numpy, "dtype").release();
  scalar_class = nb::getattr(numpy, "generic").release();
  empty_function = nb::getattr(numpy, "empty").release();
  dtype_attribute = PyUnicode_InternFromString("dtype");

  static std::array<PyType_Slot, 2> slots = {
      {{Py_bf_getbuffer, reinterpret_cast<void*>(export_memory)}, {0, nullptr}}};
  const nb::class_<Memory> memory(extension, "Memory", nb::type_slots(slots.data()));
}

bool is_numpy_array(nb::handle object) { return is_instance(object, array_class); }

bool is_numpy_scalar(nb::handle object) { return is_instance(object, scalar_class); }

bool is_numpy_dtype(nb::handle object) { return is_instance(object, dtype_class); }

nb::object dtype_of_array(nb::handle array) { return nb::getattr(array, dtype_attribute); }

nb::object as_numpy_dtype(nb::handle object) {
  return is_numpy_dtype(object) || object.is_type() ? dtype_class(object) : nb::object();
}

nb::handle dtype_to_numpy(DType dtype) {
  nb::handle& known = known_dtypes.at(static_cast<size_t>(dtype));
  if (!known.is_valid()) known = dtype_class(dtype_argument(dtype)).release();
  return known;
}

std::optional<DType> dtype_from_numpy(nb::handle dtype) {
  // NumPy shares its plain dtype objects, and takes microseconds to make a dtype's name.
  for (size_t i = 0; i < known_dtypes.size(); ++i) {
    if (known_dtypes[i].is(dtype)) return static_cast<DType>(i);
  }
  // An array that was unpickled has a dtype object of its own, which is only equal to the shared
  // object.
  for (size_t i = 0; i < known_dtypes.size(); ++i) {
    if (known_dtypes[i].is_valid() && known_dtypes[i].equal(dtype)) return static_cast<DType>(i);
  }
  // Objects, Unicode of a fixed width, bytes, and NumPy 2's strings.
  const nb::object kind = dtype.attr("kind");
  if (std::string_view("OUST").find(nb::cast<std::string_view>(kind)) != std::string_view::npos)
    return DType::kString;
  const nb::object name = dtype.attr("name");
  const std::optional<DType> found = dtype_from_name(nb::cast<std::string_view>(name));
  return found && dtype_to_numpy(*found).equal(dtype) ? found : std::nullopt;
}

nb::object empty_array(nb::handle shape, DType dtype) {
  return empty_function(shape, dtype_to_numpy(dtype));
}

nb::object tensor_to_numpy(const Tensor& tensor) {
  nb::list shape;
  for (const int64_t size : tensor.shape()) shape.append(size);
  if (tensor.dtype() == DType::kString) return strings_to_numpy(tensor, shape);
  const nb::handle dtype = dtype_to_numpy(tensor.dtype());
  if (tensor.is_contiguous()) return array_class(shape, dtype, Memory{tensor});
  nb::list strides;
  for (const int64_t stride : tensor.strides()) strides.append(stride * dtype_size(tensor.dtype()));
  return array_class(shape, dtype, Memory{tensor}, /*offset=*/0, strides);
}

Tensor strings_from_numpy(const Role& role, nb::handle array) {
  const nb::object elements = array.attr("ravel")().attr("tolist")();
  std::vector<std::string_view> texts;
  for (const nb::handle element : elements) texts.push_back(utf8_of(role, element));
  std::vector<int64_t> shape;
  for (const nb::handle size : array.attr("shape")) shape.push_back(nb::cast<int64_t>(size));
  try {
    return Tensor::of_strings(std::move(shape), texts);
  } catch (const InputError& error) {
    role.refuse(fmt::format("is invalid: {}", error.what()));
  }
}

nb::object copy_to_numpy(const Tensor& tensor) {
  if (!tensor.device().is_host()) {
    throw InputError("a tensor is on " + tensor.device().name() +
                     ", but is needed in the CPU's memory");
  }
  if (tensor.dtype() == DType::kString) return tensor_to_numpy(tensor);
  nb::object array = tensor_to_numpy(Tensor::empty(tensor.dtype(), tensor.shape()));
  if (tensor.size() == 0) return array;
  const Buffer destination(array);
  std::vector<Py_ssize_t> strides;
  for (const int64_t stride : tensor.strides()) strides.push_back(stride * destination.itemsize);
  Py_buffer source = destination;
  source.buf = tensor.data();
  source.strides = strides.data();
  if (PyBuffer_ToContiguous(destination.buf, &source, source.len, 'C') != 0) {
    throw nb::python_error();
  }
  return array;
}

}  // namespace frit::python
