#include "conversions.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "numpy.h"

namespace frit::python {
namespace {

// frit._graph imports this extension, so the class is looked up on first use. The reference is
// never dropped.
nb::handle value_class() {
  static nb::handle found;
  if (!found.is_valid()) {
    found = nb::getattr(nb::module_::import_("frit._graph"), "Value").release();
  }
  return found;
}

template <typename T>
Tensor tensor_of(DType dtype, std::vector<int64_t> shape, T element) {
  Tensor tensor = Tensor::empty(dtype, std::move(shape));
  std::memcpy(tensor.data(), &element, sizeof element);
  return tensor;
}

template <typename Convert>
auto elements_of(nb::handle sequence, const Convert& convert) {
  std::vector<decltype(convert(sequence))> elements;
  for (const nb::handle element : sequence) elements.push_back(convert(element));
  return elements;
}

std::vector<int64_t> integers_from_python(const Role& role, nb::handle sequence) {
  return elements_of(sequence, [&](nb::handle element) {
    if (PyIndex_Check(element.ptr()) == 0 || PyBool_Check(element.ptr())) {
      role.refuse(fmt::format("is a list that holds a {}: only a list of ints serves as an array",
                              class_name(element)));
    }
    return integer_from_python(role, element);
  });
}

double real_from_python(const Role& role, nb::handle object) {
  const double real = PyFloat_AsDouble(object.ptr());
  if (real == -1 && PyErr_Occurred() != nullptr) {
    PyErr_Clear();
    role.refuse(fmt::format("holds {}, which is not a float64", nb::repr(object).c_str()));
  }
  return real;
}

Operand integer_operand(const Role& role, nb::handle number) {
  int overflow = 0;
  const int64_t integer = PyLong_AsLongLongAndOverflow(number.ptr(), &overflow);
  if (overflow == 0) return integer;
  const uint64_t large = PyLong_AsUnsignedLongLong(number.ptr());
  if (PyErr_Occurred() != nullptr) {
    PyErr_Clear();
    role.refuse("is an int that no integer dtype can hold");
  }
  return tensor_of(DType::kUInt64, {}, large);
}

AttributeValue list_attribute(const Role& role, nb::handle list,
                              std::optional<AttributeType> wanted) {
  const auto all_are = [&](const auto& test) {
    return std::all_of(list.begin(), list.end(), [&](nb::handle each) { return test(each.ptr()); });
  };
  if (wanted != AttributeType::kTensor && all_are(PyIndex_Check)) {
    return elements_of(list, [&](nb::handle each) { return integer_from_python(role, each); });
  }
  if (nb::len(list) > 0 && all_are([](PyObject* each) { return PyUnicode_Check(each); })) {
    return elements_of(list, name_from_python);
  }
  return elements_of(list, [&](nb::handle each) { return real_from_python(role, each); });
}

// A number has the dtype that it would have in a file.
Tensor tensor_attribute(const Role& role, nb::handle object, BorrowedArrays& borrowed) {
  if (PyBool_Check(object.ptr())) return tensor_of(DType::kBool, {1}, object.ptr() == Py_True);
  if (PyLong_Check(object.ptr())) return integers({integer_from_python(role, object)});
  if (PyFloat_CheckExact(object.ptr())) {
    return tensor_of(DType::kFloat32, {1}, static_cast<float>(real_from_python(role, object)));
  }
  return borrowed.borrow(role, object);
}

struct AttributeConverter {
  nb::object operator()(int64_t integer) const { return nb::int_(integer); }
  nb::object operator()(double real) const { return nb::float_(real); }
  nb::object operator()(const std::string& text) const { return name_to_python(text); }
  nb::object operator()(DType dtype) const { return nb::borrow(dtype_to_numpy(dtype)); }
  // The graph may share the tensor's memory.
  nb::object operator()(const Tensor& tensor) const {
    return tensor_to_numpy(tensor).attr("copy")();
  }
  template <typename T>
  nb::object operator()(const std::vector<T>& elements) const {
    nb::list list;
    for (const T& element : elements) list.append((*this)(element));
    return list;
  }
};

}  // namespace

bool is_list_or_tuple(nb::handle object) {
  return PyList_Check(object.ptr()) || PyTuple_Check(object.ptr());
}

nb::object value_to_python(const Value& value) { return value_class()(Value(value)); }

nb::list values_to_python(const std::vector<Value>& values) {
  nb::list list;
  for (const Value& value : values) list.append(value_to_python(value));
  return list;
}

Operand operand_from_python(const Role& role, nb::handle object, BorrowedArrays& borrowed) {
  // NumPy's float64 is a float as well, so its scalars are tested for before Python's numbers.
  if (is_numpy_array(object) || is_numpy_scalar(object)) return borrowed.borrow(role, object);
  if (object.is_none()) return {};
  if (PyBool_Check(object.ptr())) return object.ptr() == Py_True;
  if (PyLong_Check(object.ptr())) return integer_operand(role, object);
  if (PyFloat_Check(object.ptr())) return PyFloat_AsDouble(object.ptr());
  if (nb::isinstance<nb::str>(object)) {
    return strings_from_numpy(role, nb::module_::import_("numpy").attr("array")(object, "object"));
  }
  if (is_list_or_tuple(object)) return integers(integers_from_python(role, object));
  if (nb::isinstance(object, value_class())) return nb::cast<Value>(object.attr("_core"));
  return borrowed.borrow(role, object);
}

int64_t integer_from_python(const Role& role, nb::handle object) {
  const nb::object index = nb::steal(PyNumber_Index(object.ptr()));
  if (!index.is_valid()) {
    PyErr_Clear();
    role.refuse(fmt::format("needs an int, not {}", class_name(object)));
  }
  int overflow = 0;
  const int64_t integer = PyLong_AsLongLongAndOverflow(index.ptr(), &overflow);
  if (overflow != 0) role.refuse("has an int that int64 cannot hold");
  return integer;
}

DType dtype_from_python(const Role& role, nb::handle object) {
  std::optional<DType> dtype;
  if (nb::isinstance<nb::str>(object)) {
    dtype = dtype_from_name(name_from_python(object));
  } else if (const nb::object numpy_dtype = as_numpy_dtype(object); numpy_dtype.is_valid()) {
    dtype = dtype_from_numpy(numpy_dtype);
  }
  if (!dtype) {
    role.refuse(fmt::format("needs a dtype such as 'float32', not {}", nb::repr(object).c_str()));
  }
  return *dtype;
}

AttributeValue attribute_from_python(const Role& role, nb::handle object,
                                     std::optional<AttributeType> wanted,
                                     BorrowedArrays& borrowed) {
  if (wanted == AttributeType::kDType) return dtype_from_python(role, object);
  if (is_list_or_tuple(object)) return list_attribute(role, object, wanted);
  if (wanted == AttributeType::kTensor) return tensor_attribute(role, object, borrowed);
  if (PyFloat_Check(object.ptr())) return PyFloat_AsDouble(object.ptr());
  if (PyLong_Check(object.ptr())) return integer_from_python(role, object);
  if (nb::isinstance<nb::str>(object)) return name_from_python(object);
  if (is_numpy_array(object) && !wanted) return borrowed.borrow(role, object);
  if (is_numpy_array(object) || is_numpy_scalar(object)) {
    // Borrowing refuses a dtype whose elements are not numbers.
    borrowed.borrow(role, object);
    return attribute_from_python(role, object.attr("tolist")(), wanted, borrowed);
  }
  if (!wanted && (is_numpy_dtype(object) || object.is_type()))
    return dtype_from_python(role, object);
  role.refuse(fmt::format("cannot be a {}", class_name(object)));
}

nb::object attribute_to_python(const AttributeValue& value) {
  return std::visit(AttributeConverter{}, value);
}

nb::dict attributes_to_python(const Attributes& attributes) {
  nb::dict dict;
  for (const auto& [name, value] : attributes) {
    dict[name_to_python(name)] = attribute_to_python(value);
  }
  return dict;
}

nb::object shape_to_python(const std::optional<std::vector<Dimension>>& shape) {
  if (!shape) return nb::none();
  nb::list sizes;
  for (const Dimension& dimension : *shape) {
    if (const auto* name = std::get_if<std::string>(&dimension)) {
      name->empty() ? sizes.append(nb::none()) : sizes.append(name_to_python(*name));
    } else {
      sizes.append(std::get<int64_t>(dimension));
    }
  }
  return nb::tuple(sizes);
}

nb::list tensor_infos_to_python(const std::vector<TensorInfo>& tensors) {
  nb::list rows;
  for (const auto& [name, dtype, shape] : tensors) {
    rows.append(
        nb::make_tuple(name_to_python(name), dtype_to_numpy(dtype), shape_to_python(shape)));
  }
  return rows;
}

}  // namespace frit::python
