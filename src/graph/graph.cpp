#include "graph/graph.h"

#include <algorithm>
#include <numeric>

#include "base/ranges.h"

namespace frit::graph {

std::vector<int> Value::axis_order() const {
  if (!layout.empty()) return layout;
  std::vector<int> order(rank());
  std::iota(order.begin(), order.end(), 0);
  return order;
}

std::vector<Expr> Value::strides() const {
  if (given_strides) return *given_strides;
  const std::vector<int> order = axis_order();
  std::vector<Expr> result(rank(), 1);
  for (int i = rank() - 1; i > 0; --i) {
    result[order[i - 1]] = result[order[i]] * type.shape[order[i]];
  }
  return result;
}

std::span<const ValueId> Node::operands() const {
  size_t count = inputs.size() - numbers.size();
  for (const Body& body : bodies) count -= body.capture_count;
  return std::span(inputs).first(count);
}

std::span<const ValueId> Node::captures(int body) const {
  size_t begin = operands().size();
  for (int i = 0; i < body; ++i) begin += bodies[i].capture_count;
  return std::span(inputs).subspan(begin, bodies[body].capture_count);
}

ValueId Graph::add(Value value) {
  values.push_back(std::move(value));
  return count_of(values) - 1;
}

Value value_of_type(const std::optional<Type>& type) {
  if (!type) return {.typing = Typing::kNone};
  const auto is_count = [](const Expr& size) {
    return size.symbol() && size.symbol()->kind == sym::Symbol::Kind::kIndex;
  };
  return {.type = *type,
          .typing = std::ranges::any_of(type->shape, is_count) ? Typing::kPartial : Typing::kFull};
}

std::optional<Integers> static_sizes(const Shape& shape) {
  Integers sizes;
  for (const Expr& size : shape) {
    if (!size.constant()) return std::nullopt;
    sizes.push_back(size.offset());
  }
  return sizes;
}

Shape to_shape(const Integers& sizes) { return {sizes.begin(), sizes.end()}; }

bool has_symbols(const Attributes& attributes) {
  return std::ranges::any_of(attributes, [](const auto& entry) {
    const auto* sizes = std::get_if<Shape>(&entry.second);
    return sizes != nullptr && !static_sizes(*sizes);
  });
}

const Node* find_producer(const Graph& graph, ValueId id) {
  const auto node = std::ranges::lower_bound(graph.nodes, id, {},
                                             [](const Node& each) { return each.outputs.back(); });
  return node != graph.nodes.end() && contains(node->outputs, id) ? &*node : nullptr;
}

void for_each_constant(const Graph& graph, const std::function<void(const ConstantPtr&)>& visit) {
  for (const Value& value : graph.values) {
    if (value.constant) visit(value.constant);
  }
  for (const Node& node : graph.nodes) {
    for (const auto& [name, attribute] : node.attributes) {
      if (const auto* constant = std::get_if<ConstantPtr>(&attribute)) visit(*constant);
    }
    for (const Body& body : node.bodies) for_each_constant(*body.graph, visit);
  }
}

void remove_dead_nodes(Graph& graph) {
  std::vector<bool> needed(graph.values.size());
  for (const Port& output : graph.outputs) needed[output.value] = true;
  const auto is_needed = [&](ValueId id) { return id != kAbsent && needed[id]; };
  const auto is_dead = [&](const Node& node) {
    return std::ranges::none_of(node.outputs, is_needed);
  };
  for (int i = count_of(graph.nodes) - 1; i >= 0; --i) {
    if (is_dead(graph.nodes[i])) continue;
    for (const ValueId input : graph.nodes[i].inputs) {
      if (input != kAbsent) needed[input] = true;
    }
  }
  std::erase_if(graph.nodes, is_dead);
}

}  // namespace frit::graph
