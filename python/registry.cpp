// The bindings of frit/operators.h. Records reach Python as tuples, in the order of
// frit._registry's fields.
#include <nanobind/stl/filesystem.h>

#include <array>

#include "bindings.h"
#include "conversions.h"
#include "gil.h"

namespace frit::python {
namespace {

constexpr std::array kWays{"decomposition", "lowering", "native", "control flow"};
constexpr std::array kArityNames{"required", "optional", "variadic", "any number"};
constexpr std::array kTypes{"integer",  "real",   "number", "text", "dtype",
                            "integers", "tensor", "reals",  "texts"};

template <typename T, typename Convert>
nb::tuple tuple_of(const std::vector<T>& elements, const Convert& convert) {
  nb::list list;
  for (const T& element : elements) list.append(convert(element));
  return nb::tuple(list);
}

nb::tuple operand_to_python(const OperandInfo& operand) {
  return nb::make_tuple(name_to_python(operand.name),
                        kArityNames.at(static_cast<size_t>(operand.arity)), operand.gives_sizes);
}

nb::tuple attribute_info_to_python(const AttributeInfo& attribute) {
  const std::optional<AttributeValue>& value = attribute.default_value;
  return nb::make_tuple(name_to_python(attribute.name),
                        kTypes.at(static_cast<size_t>(attribute.type)), attribute.is_required,
                        value ? attribute_to_python(*value) : nb::none());
}

// Dtypes go by name, since NumPy may have no bfloat16.
nb::tuple form_to_python(const OperandForm& form) {
  const auto name = [](DType dtype) { return name_to_python(dtype_name(dtype)); };
  return nb::make_tuple(tuple_of(form.dtypes, name), name_to_python(form.layout),
                        name_to_python(form.layout_for_unknown_sizes));
}

nb::tuple row_to_python(const Row& row) {
  return nb::make_tuple(tuple_of(row.inputs, form_to_python), name_to_python(row.result_layout),
                        name_to_python(row.result_layout_for_unknown_sizes),
                        name_to_python(row.target));
}

nb::tuple operator_to_python(const OperatorInfo& info) {
  return nb::make_tuple(
      name_to_python(info.domain), name_to_python(info.name), name_to_python(info.function),
      message_to_python(info.summary), kWays.at(static_cast<size_t>(info.way)), info.can_plan,
      tuple_of(info.inputs, operand_to_python), tuple_of(info.outputs, operand_to_python),
      tuple_of(info.attributes, attribute_info_to_python), tuple_of(info.rows, row_to_python));
}

// Where operators share a function's name, a built-in operator keeps the name.
nb::dict function_names() {
  nb::dict names;
  for (const OperatorInfo& info : operators()) {
    if (info.way == OperatorInfo::Way::kControlFlow || info.function.empty()) continue;
    const nb::str function = name_to_python(info.function);
    if (info.domain.empty() || info.domain == "frit") {
      names[function] = name_to_python(info.full_name());
    } else if (!names.contains(function)) {
      names[function] = function;
    }
  }
  return names;
}

}  // namespace

void define_registry(nb::module_& extension) {
  extension.def("operators", [] { return tuple_of(operators(), operator_to_python); });
  extension.def(
      "find_operator",
      [](nb::handle name) { return operator_to_python(find_operator(name_from_python(name))); },
      nb::arg().none());
  extension.def("load_plugin", load_plugin, nb::call_guard<GilRelease>());
  extension.def("function_names", function_names);
}

}  // namespace frit::python
