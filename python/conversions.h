// Converts operands, attributes and shapes between Python and C++.
#pragma once

#include <nanobind/nanobind.h>

#include <optional>
#include <vector>

#include "borrowed_arrays.h"
#include "frit/graph.h"

namespace frit::python {

bool is_list_or_tuple(nb::handle object);

/// Wraps the value as a frit.Value.
nb::object value_to_python(const Value& value);
nb::list values_to_python(const std::vector<Value>& values);

/// Takes None, a frit.Value, a number, a str, an array, or a list of ints. A tensor lasts as long
/// as `borrowed`.
Operand operand_from_python(const Role& role, nb::handle object, BorrowedArrays& borrowed);

/// Takes an int that fits int64, or anything with `__index__`.
int64_t integer_from_python(const Role& role, nb::handle object);

/// Takes a dtype's name, or whatever else numpy.dtype takes.
DType dtype_from_python(const Role& role, nb::handle object);

/// `wanted` settles what the object alone does not: whether an array is a list of ints, say.
AttributeValue attribute_from_python(const Role& role, nb::handle object,
                                     std::optional<AttributeType> wanted, BorrowedArrays& borrowed);
nb::object attribute_to_python(const AttributeValue& value);
nb::dict attributes_to_python(const Attributes& attributes);

/// A tuple of sizes, or None if even the rank is unknown.
nb::object shape_to_python(const std::optional<std::vector<Dimension>>& shape);
/// A tuple of name, dtype and shape for each tensor.
nb::list tensor_infos_to_python(const std::vector<TensorInfo>& tensors);

}  // namespace frit::python
