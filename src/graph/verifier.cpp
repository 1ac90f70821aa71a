#include "graph/verifier.h"

#include <algorithm>

#include "base/fail.h"
#include "base/ranges.h"
#include "graph/op_def.h"

namespace frit::graph {
namespace {

void verify_value(const Value& value) {
  if (value.constant) {
    expect(value.constant->dtype() == value.type.dtype &&
               to_shape(value.constant->shape()) == value.type.shape,
           "a constant has its value's type");
  }
  std::vector<int> sorted = value.axis_order();
  std::ranges::sort(sorted);
  expect(sorted == Value{.type = value.type}.axis_order(), "a layout orders the value's axes");
}

void verify_node(const Graph& graph, const Node& node) {
  const auto all_values = [&](const auto& holds) {
    const auto holds_at = [&](ValueId id) { return id == kAbsent || holds(graph[id]); };
    return std::ranges::all_of(node.inputs, holds_at) &&
           std::ranges::all_of(node.outputs, holds_at);
  };
  if (node.action) {
    expect(all_values([](const Value& value) { return value.layout.empty() && !value.contents; }),
           "a host step's tensors are in memory, and row-major");
    return;
  }
  expect(node.op->lowering() && node.outputs.size() == 1,
         "only primitives and host steps are left");
  expect(all_values([](const Value& value) { return !value.is_dynamically_typed(); }),
         "no kernel touches a dynamically typed value");
}

}  // namespace

void verify(const Graph& graph) {
  std::vector<bool> defined =
      map_to_vector(graph.values, [](const Value& value) { return value.is_known(); });
  for (const Port& input : graph.inputs) defined[input.value] = true;
  for (int id = 0; id < count_of(graph.values); ++id) {
    verify_value(graph[id]);
    expect(!defined[id] || graph[id].layout.empty(), "inputs and constants are row-major");
  }
  std::vector<bool> is_unclaimed_result(graph.values.size());
  for_each_leaf(graph.nodes, [&](const Node& node) {
    verify_node(graph, node);
    for (const ValueId input : node.inputs) {
      expect(input != kAbsent && defined[input], "a value is defined before it is used");
    }
    for (const ValueId output : node.outputs) {
      expect(!defined[output], "a value is defined once");
      defined[output] = true;
      is_unclaimed_result[output] = true;
    }
  });
  for (const Port& output : graph.outputs) {
    expect(is_unclaimed_result[output.value], "each output is the result of a node of its own");
    expect(graph[output.value].layout.empty(), "outputs are row-major");
    is_unclaimed_result[output.value] = false;
  }
}

}  // namespace frit::graph
