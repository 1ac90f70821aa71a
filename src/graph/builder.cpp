#include "graph/builder.h"

#include <utility>

#include "base/errors.h"
#include "base/ranges.h"
#include "graph/fold.h"

namespace frit::graph {

DType Handle::dtype() const { return builder->graph()[id].type.dtype; }

Shape Handle::shape() const {
  return builder->env().facts().simplify(builder->graph()[id].type.shape);
}

int Handle::rank() const { return builder->graph()[id].rank(); }

Handle Handle::like(double number) const {
  return builder->scalar(Scalar::from_real(dtype(), number));
}

Handle Builder::input(const TensorInfo& declared, Shape shape) {
  const Handle handle = add({.name = declared.name, .type = {declared.dtype, std::move(shape)}});
  graph_.inputs.push_back({declared, handle.id});
  return handle;
}

Handle Builder::constant(ConstantPtr constant) { return add(constant_value(std::move(constant))); }

Handle Builder::scalar(Scalar value) {
  return constant(Constant::of(value.dtype(), {}, {&value, 1}));
}

Handle Builder::known(DType dtype, const Integers& shape, std::vector<Expr> contents) {
  return add(known_value(dtype, shape, std::move(contents)));
}

void Builder::set_origin(const std::string& origin) {
  origin_ = origin;
  env_->set_asker("node " + origin);
}

std::vector<Handle> Builder::call(Node node) {
  node.origin = origin_;
  conform_to_definition(node);
  for (const ValueId input : node.inputs) {
    if (input != kAbsent) simplify(graph_[input]);
  }
  check_operand_dtypes(Call(graph_, node));
  if (node.op->decomposition()) {
    Expansion expansion(*this, node);
    return node.op->decomposition()(expansion);
  }
  const Handle result = add_primitive(std::move(node));
  if (std::optional<Value> folded = fold(graph_, graph_.nodes.back(), *env_)) {
    graph_.nodes.pop_back();
    graph_[result.id] = std::move(*folded);
  }
  return {result};
}

Handle Builder::call(std::string_view op, const std::vector<Handle>& inputs,
                     Attributes attributes) {
  return call(make_node(op, inputs, std::move(attributes))).front();
}

// The caller gets every output as an array of its own, so some node must write it.
void Builder::output(const TensorInfo& declared, Handle value) {
  const bool is_input =
      std::ranges::find(graph_.inputs, value.id, &Port::value) != graph_.inputs.end();
  const bool is_known = graph_[value.id].constant || graph_[value.id].contents;
  if (is_input || is_known || graph_.is_output(value.id)) {
    set_origin(fmt::format("'{}' (output)", declared.name));
    value = add_primitive(make_node("frit.Reinterpret", {value}, {{"shape", value.shape()}}));
  }
  graph_[value.id].name = declared.name;
  graph_.outputs.push_back({declared, value.id});
}

Graph Builder::finish() {
  for (Value& value : graph_.values) simplify(value);
  remove_dead_nodes(graph_);
  return std::move(graph_);
}

Node Builder::make_node(std::string_view op, const std::vector<Handle>& inputs,
                        Attributes attributes) {
  const OpDef* definition = registry_->find(op);
  if (definition == nullptr) bug(fmt::format("there is no operator {}", op));
  return {.op = definition,
          .inputs = map_to_vector(inputs, [](Handle input) { return input.id; }),
          .outputs = {0},
          .attributes = std::move(attributes),
          .origin = origin_};
}

Handle Builder::add(Value value) { return {this, graph_.add(std::move(value))}; }

Handle Builder::add_primitive(Node node) {
  Inference inference(graph_, node, *env_);
  const Handle result = add({.type = node.op->shape_rule()(inference)});
  simplify(graph_[result.id]);
  node.outputs = {result.id};
  graph_.nodes.push_back(std::move(node));
  return result;
}

void Builder::simplify(Value& value) const {
  value.type.shape = env_->facts().simplify(value.type.shape);
  if (value.contents) value.contents = env_->facts().simplify(*value.contents);
}

bool Expansion::wants_output(int output) const {
  return output < output_count() && node().outputs[output] != kAbsent;
}

std::vector<Expr> Expansion::contents(int operand) const {
  const Value& given = value(operand);
  if (given.contents) return *given.contents;
  if (given.constant) {
    if (auto contents = constant_contents(*given.constant)) return *contents;
  }
  unsupported(fmt::format("takes its input {} from data, not from constants and sizes",
                          node().op->inputs()[operand].name));
}

Integers Expansion::integers(int operand) const {
  if (std::optional<Integers> numbers = static_sizes(contents(operand))) return *numbers;
  unsupported(fmt::format("has an input {} that changes with the sizes",
                          node().op->inputs()[operand].name));
}

Handle call(std::string_view op, const std::vector<Handle>& inputs, Attributes attributes) {
  return inputs.front().builder->call(op, inputs, std::move(attributes));
}

}  // namespace frit::graph
