// frit ops: the registry.
#include <algorithm>

#include "commands.h"
#include "json.h"
#include "operator_text.h"

namespace frit::cli {
namespace {

template <typename T, typename Convert>
Json json_list(const std::vector<T>& all, const Convert& convert) {
  Json list = Json::array();
  for (const T& each : all) list.push_back(convert(each));
  return list;
}

Json operand_json(const OperandInfo& operand) {
  return {{"name", operand.name},
          {"arity", arity_name(operand.arity)},
          {"gives_sizes", operand.gives_sizes}};
}

struct ValueJson {
  Json operator()(DType dtype) const { return dtype_name(dtype); }
  Json operator()(const Tensor& tensor) const {
    return {{"dtype", dtype_name(tensor.dtype())}, {"shape", tensor.shape()}};
  }
  template <typename T>
  Json operator()(const T& plain) const {
    return plain;
  }
};

Json attribute_json(const AttributeInfo& attribute) {
  const auto& value = attribute.default_value;
  return {{"name", attribute.name},
          {"type", type_name(attribute.type)},
          {"required", attribute.is_required},
          {"default", value ? std::visit(ValueJson{}, *value) : Json()}};
}

Json form_json(const OperandForm& form) {
  return {{"dtypes", json_list(form.dtypes, dtype_name)},
          {"layout", form.layout},
          {"layout_for_unknown_sizes", form.layout_for_unknown_sizes}};
}

Json row_json(const Row& row) {
  return {{"target", row.target},
          {"inputs", json_list(row.inputs, form_json)},
          {"result_layout", row.result_layout},
          {"result_layout_for_unknown_sizes", row.result_layout_for_unknown_sizes}};
}

Json operator_json(const OperatorInfo& info) {
  return {{"name", info.name},
          {"domain", info.domain},
          {"function", info.function},
          {"summary", info.summary},
          {"way", way_name(info.way)},
          {"can_plan", info.can_plan},
          {"inputs", json_list(info.inputs, operand_json)},
          {"outputs", json_list(info.outputs, operand_json)},
          {"attributes", json_list(info.attributes, attribute_json)},
          {"rows", json_list(info.rows, row_json)}};
}

void print_table(const std::vector<OperatorInfo>& all) {
  size_t width = 0;
  for (const OperatorInfo& info : all) width = std::max(width, info.full_name().size());
  for (const OperatorInfo& info : all) {
    fmt::print("{:{}}  {:13}  {}\n", info.full_name(), width, way_name(info.way), info.summary);
  }
}

void print_operands(std::string_view title, const std::vector<OperandInfo>& operands) {
  if (!operands.empty()) fmt::print("{}:\n", title);
  for (const OperandInfo& operand : operands) {
    fmt::print("  {}: {}{}\n", operand.name, arity_name(operand.arity),
               operand.gives_sizes ? ", gives sizes" : "");
  }
}

void print_details(const OperatorInfo& info) {
  fmt::print("{}: {}\n", info.full_name(), info.summary);
  if (info.way != OperatorInfo::Way::kControlFlow && !info.function.empty()) {
    fmt::print("function: {}\n", info.function);
  }
  fmt::print("way: {}{}\n", way_name(info.way), info.can_plan ? "" : ", cannot plan");
  print_operands("inputs", info.inputs);
  print_operands("outputs", info.outputs);
  if (!info.attributes.empty()) fmt::print("attributes:\n");
  for (const AttributeInfo& attribute : info.attributes) {
    fmt::print("  {}: {}\n", attribute.name, attribute_text(attribute));
  }
  fmt::print("rows:\n");
  for (const Row& row : info.rows) fmt::print("  {}\n", describe(info, row));
}

}  // namespace

void ops(const Arguments& arguments) {
  if (arguments.op.empty()) {
    const std::vector<OperatorInfo> all = operators();
    return arguments.json ? print_json(json_list(all, operator_json)) : print_table(all);
  }
  const OperatorInfo info = find_operator(arguments.op);
  return arguments.json ? print_json(operator_json(info)) : print_details(info);
}

}  // namespace frit::cli
