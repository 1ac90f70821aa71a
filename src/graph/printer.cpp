#include "graph/printer.h"

#include <fmt/core.h>

#include "base/ranges.h"
#include "base/text.h"
#include "graph/op_def.h"

namespace frit::graph {
namespace {

// Constants with more elements show only their type.
constexpr int64_t kMaxShownElements = 8;

std::string constant_text(const Constant& constant) {
  std::string text = fmt::format("{}{}", dtype_name(constant.dtype()), list_text(constant.shape()));
  if (constant.size() > kMaxShownElements) return text;
  if (constant.strings() != nullptr) {
    return text + "{" + join(constant.to_tensor().strings(), ", ", in_quotes) + "}";
  }
  text += "{";
  for (int64_t i = 0; i < constant.size(); ++i) {
    text += (i > 0 ? ", " : "") + constant.element(i).to_string();
  }
  return text + "}";
}

struct AttributePrinter {
  const sym::Namer& namer;

  std::string operator()(int64_t number) const { return std::to_string(number); }
  std::string operator()(double number) const { return fmt::format("{}", number); }
  std::string operator()(const std::string& text) const { return in_quotes(text); }
  std::string operator()(DType dtype) const { return std::string(dtype_name(dtype)); }
  std::string operator()(const Integers& numbers) const { return list_text(numbers); }
  std::string operator()(const Reals& numbers) const {
    return "[" + join(numbers, ", ", [this](double number) { return (*this)(number); }) + "]";
  }
  std::string operator()(const Texts& texts) const {
    return "[" + join(texts, ", ", in_quotes) + "]";
  }
  std::string operator()(const Shape& sizes) const { return sym::to_string(sizes, namer); }
  std::string operator()(const ConstantPtr& constant) const { return constant_text(*constant); }
};

std::string operand_text(const Graph& graph, ValueId id, const sym::Namer& namer) {
  if (id == kAbsent) return "_";
  const Value& value = graph[id];
  if (value.constant) return constant_text(*value.constant);
  if (value.contents) return sym::to_string(*value.contents, namer);
  return value.name.empty() ? fmt::format("%{}", id) : in_quotes(value.name);
}

using Describe = std::function<std::string(ValueId)>;

std::string bodies_text(const Node& node) {
  std::string text;
  for (int i = 0; i < count_of(node.bodies); ++i) {
    text += indented(fmt::format("{}:\n{}", node.op->body_name(i),
                                 indented(source_to_string(*node.bodies[i].graph))));
  }
  return text;
}

std::string graph_text(const Graph& graph, const sym::Namer& namer, const Describe& definition) {
  const auto use = [&](ValueId id) { return operand_text(graph, id, namer); };
  std::string text;
  for (const Port& input : graph.inputs) text += "input " + definition(input.value) + "\n";
  for (const Node& node : graph.nodes) {
    text +=
        fmt::format("{} = {}({}){}  # {}\n", join(node.outputs, ", ", definition), node.op->name(),
                    join(node.inputs, ", ", use), to_string(node.attributes, namer), node.origin);
    if (!node.action) text += bodies_text(node);
  }
  for (const Port& output : graph.outputs) text += "output " + use(output.value) + "\n";
  return text;
}

}  // namespace

std::string source_to_string(const Graph& graph) {
  return graph_text(graph, sym::default_name,
                    [&](ValueId id) { return operand_text(graph, id, sym::default_name); });
}

std::string to_string(const Graph& graph, const sym::Namer& namer) {
  return graph_text(graph, namer, [&](ValueId id) {
    if (id == kAbsent) return operand_text(graph, id, namer);
    const Value& value = graph[id];
    if (value.typing == Typing::kNone) return operand_text(graph, id, namer) + ": ?";
    return fmt::format("{}: {}{}{}", operand_text(graph, id, namer), dtype_name(value.type.dtype),
                       sym::to_string(value.type.shape, namer),
                       value.layout.empty() ? "" : " in order " + list_text(value.layout));
  });
}

std::string to_string(const Attributes& attributes, const sym::Namer& namer) {
  return join(attributes, "", [&](const auto& entry) {
    return " " + entry.first + "=" + std::visit(AttributePrinter{namer}, entry.second);
  });
}

}  // namespace frit::graph
