// frit/ops.h: a typed C++ function for each operator.
#include "generator.h"

namespace frit::generator {
namespace {

constexpr std::string_view kPrelude = R"(// Generated from Frit's registry. Do not edit.
//
// Each operator has two functions. One adds the operator to the graph of its operands. The other
// plans a single call, unless the results' sizes depend on data. Both take the optional inputs and
// the attributes in a struct: name the members that you set, in their order, and a new member will
// not break your code. An empty list counts as not set.
//
//   const frit::Value y = frit::ops::conv2d(x, filter, {.bias = b, .strides = {2, 2}});
//   const frit::Plan plan = frit::ops::histc_plan(data, {.bins = 64}, counts);
//
// Where a function returns one value, any others that `results` asks for are in `node()->results()`.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "frit/graph.h"
#include "frit/plan.h"

// NOLINTBEGIN(readability-identifier-naming)
namespace frit::ops {

using Number = std::variant<int64_t, double>;

/// An operand that gives sizes or axes, which may also be written as a list: `{2, -1}`.
class Sizes : public Operand {
 public:
  using Operand::Operand;
  Sizes() = default;
  Sizes(Operand operand) : Operand(std::move(operand)) {}
  Sizes(const std::vector<int64_t>& sizes) : Operand(integers(sizes)) {}
  Sizes(std::initializer_list<int64_t> sizes) : Operand(integers(sizes)) {}
};

namespace detail {

// A plan then takes the same addresses, however many optional inputs the operator gains.
inline std::vector<Operand> up_to_last_given(std::vector<Operand> operands) {
  while (!operands.empty() && operands.back().content().index() == 0) operands.pop_back();
  return operands;
}

inline AttributeValue value_of(const Number& number) {
  return std::visit([](auto value) { return AttributeValue(value); }, number);
}

}  // namespace detail
)";

constexpr std::string_view kEnding = R"(
}  // namespace frit::ops
// NOLINTEND(readability-identifier-naming)
)";

std::string_view type_of(const OperandInfo& input) {
  return input.gives_sizes ? "Sizes" : "Operand";
}

std::string_view type_of(const AttributeInfo& attribute) {
  constexpr std::array kTypes{"int64_t",
                              "double",
                              "Number",
                              "std::string",
                              "DType",
                              "std::vector<int64_t>",
                              "Tensor",
                              "std::vector<double>",
                              "std::vector<std::string>"};
  return kTypes.at(static_cast<size_t>(attribute.type));
}

std::string default_of(const AttributeInfo& attribute) {
  const std::string literal = native_literal(*attribute.default_value);
  return attribute.type == AttributeType::kNumber ? "Number(" + literal + ")" : literal;
}

// Every member has an initialiser, so that no compiler warns of members that a caller leaves out.
std::string member(const NamedAttribute& attribute) {
  if (holds_default(attribute)) {
    return fmt::format("  {} {} = {};\n", type_of(attribute), attribute.word,
                       default_of(attribute));
  }
  const std::string type = is_list(attribute)
                               ? std::string(type_of(attribute))
                               : fmt::format("std::optional<{}>", type_of(attribute));
  return fmt::format("  {} {}{{}};{}\n", type, attribute.word, remark_on(attribute));
}

std::string structure(const Signature& op) {
  std::string text = fmt::format("\nstruct {}Attributes {{\n", op.info.name);
  for (const NamedOperand& input : op.inputs) {
    if (input.arity != Arity::kOptional) continue;
    text += fmt::format("  {} {}{{}};\n", type_of(input), input.word);
  }
  for (const NamedAttribute& attribute : op.attributes) text += member(attribute);
  text += "  std::string name{};  // of the node\n";
  if (!op.has_one_output()) text += "  std::optional<int> results{};  // how many the node has\n";
  return text + "};\n";
}

std::string passing(const NamedAttribute& attribute) {
  std::string value = "given." + attribute.word;
  std::string condition = value;
  if (holds_default(attribute)) {
    condition += " != " + default_of(attribute);
  } else if (is_list(attribute)) {
    condition = "!" + value + ".empty()";
  } else {
    value = "*" + value;
  }
  if (attribute.type == AttributeType::kNumber) value = "value_of(" + value + ")";
  return fmt::format("  if ({}) settings.emplace(\"{}\", {});\n", condition, attribute.name, value);
}

std::string conversion(const Signature& op) {
  if (op.attributes.empty()) return {};
  std::string text = fmt::format(
      "\nnamespace detail {{\ninline Attributes attributes_of(const {}Attributes& given) {{\n"
      "  Attributes settings;\n",
      op.info.name);
  for (const NamedAttribute& attribute : op.attributes) text += passing(attribute);
  return text + "  return settings;\n}\n}  // namespace detail\n";
}

// The wrapper's parameters, up to and including the struct of attributes.
std::string parameters(const Signature& op, std::string_view marks = {}) {
  std::vector<std::string> all;
  for (const NamedOperand& input : op.inputs) {
    if (input.arity == Arity::kOptional) continue;
    const std::string_view type = op.is_variadic() ? "std::vector<Operand>" : type_of(input);
    all.push_back(fmt::format("const {}& {}", type, input.word));
  }
  all.push_back(fmt::format("{}const {}Attributes& attributes", marks, op.info.name));
  return join(all);
}

// The name, the operands and the attributes of the generic call.
std::string arguments(const Signature& op) {
  std::vector<std::string> operands;
  for (const NamedOperand& input : op.inputs) {
    operands.push_back((input.arity == Arity::kOptional ? "attributes." : "") + input.word);
  }
  const std::string list = op.is_variadic()
                               ? operands[0]
                               : fmt::format("detail::up_to_last_given({{{}}})", join(operands));
  return fmt::format("\n      \"{}\", {},\n      {}", op.info.full_name(), list,
                     op.attributes.empty() ? "{}" : "detail::attributes_of(attributes)");
}

std::string graph_function(const Signature& op) {
  return fmt::format(
      "\n/// {}\ninline {} {}({} = {{}}) {{\n  return frit::call({}, {{attributes.name, "
      "{}}}){};\n}}\n",
      op.info.summary, op.gives_one_result() ? "Value" : "std::vector<Value>",
      avoiding(native_words(), op.info.function), parameters(op), arguments(op),
      op.has_one_output() ? "std::nullopt" : "attributes.results",
      op.gives_one_result() ? "[0]" : "");
}

std::string plan_function(const Signature& op) {
  if (!op.info.can_plan) return {};
  const std::string& first = op.outputs[0].word;
  return fmt::format(
      "\ninline Plan {}_plan({},\n    {}, const CallOptions& options = {{}}) {{\n"
      "  return frit::plan({}, {}, options);\n}}\n",
      op.info.function, parameters(op, "[[maybe_unused]] "),
      op.has_one_output() ? "const Tensor& " + first : "const std::vector<Tensor>& results",
      arguments(op), op.has_one_output() ? "{" + first + "}" : "results");
}

}  // namespace

std::string cpp_wrappers(const Operators& all) {
  std::string text(kPrelude);
  for (const OperatorInfo& info : all) {
    const Signature op(info, native_words());
    text += structure(op) + conversion(op) + graph_function(op) + plan_function(op);
  }
  return text.append(kEnding);
}

}  // namespace frit::generator
