// The binding behind @frit.op: an operator whose decomposition is a Python function.
#include <array>

#include "bindings.h"
#include "conversions.h"
#include "frit/op.h"

namespace frit::python {
namespace {

constexpr std::array kArities{Arity::kRequired, Arity::kOptional, Arity::kAnyNumber};

// The compiler may drop an error on any thread and without the GIL, so a Python exception is turned
// into a C++ error that holds only the message.
[[noreturn]] void rethrow_in_cpp(const nb::python_error& error) {
  const nb::module_ classes = nb::module_::import_("frit._errors");
  const auto is = [&](const char* kind) { return error.matches(nb::getattr(classes, kind)); };
  const nb::str text = is("Error") ? nb::str(error.value()) : nb::repr(error.value());
  const auto bytes = nb::borrow<nb::bytes>(text.attr("encode")("utf-8", "backslashreplace"));
  const std::string message(bytes.c_str(), bytes.size());
  if (is("UnsupportedError")) throw UnsupportedError(message);
  if (is("InputError")) throw InputError(message);
  if (is("ResourceError")) throw ResourceError(message);
  if (is("InternalError")) throw InternalError(message);
  throw ModelError(message);
}

std::vector<Value> decompose(nb::handle function, const std::vector<std::string>& attributes,
                             const op::Expansion& call) {
  const nb::gil_scoped_acquire acquired;
  try {
    nb::list operands;
    for (int i = 0; i < call.operand_count(); ++i) {
      operands.append(call.has(i) ? value_to_python(call.input(i)) : nb::none());
    }
    Attributes given;
    for (const std::string& name : attributes) given.emplace(name, call.attribute(name));
    std::vector<Value> results;
    for (const nb::handle result : function(operands, attributes_to_python(given))) {
      results.push_back(nb::cast<Value>(result));
    }
    return results;
  } catch (const nb::python_error& error) {
    rethrow_in_cpp(error);
  }
}

// `inputs` gives each name's position in kArities. Any dtypes may meet, since the operators that
// the function calls check the dtypes. A number that is passed as an operand takes after the first
// input.
void define_operator(nb::handle name, nb::handle summary, const nb::dict& inputs,
                     const nb::dict& defaults, const nb::list& outputs, nb::object function) {
  op::OpDef definition(name_from_python(name), name_from_python(summary));
  std::optional<op::DTypes> dtypes;
  for (const auto [input, kind] : inputs) {
    const Arity arity = kArities.at(nb::cast<size_t>(kind));
    const std::string text = name_from_python(input);
    if (arity == Arity::kRequired) definition.input(text, dtypes);
    if (arity == Arity::kOptional) definition.optional_input(text, op::kAllTypes);
    if (arity == Arity::kAnyNumber) definition.variadic_input(text, arity, op::kAllTypes);
    dtypes = op::kAllTypes;
  }
  std::vector<std::string> attributes;
  for (const auto [attribute, value] : defaults) {
    const std::string& text = attributes.emplace_back(name_from_python(attribute));
    BorrowedArrays borrowed;
    definition.attribute(text, attribute_from_python({"attribute", text}, value, {}, borrowed));
  }
  for (const nb::handle output : outputs) definition.output(name_from_python(output));
  definition.decompose_all([callee = nb::handle(function), attributes](op::Expansion& call) {
    return decompose(callee, attributes, call);
  });
  op::define({definition});
  // The registry is never destroyed, so neither is the function.
  function.release();
}

}  // namespace

void define_user_operators(nb::module_& extension) {
  extension.def("define_operator", define_operator);
}

}  // namespace frit::python
