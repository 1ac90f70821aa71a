#include "graph/verifier.h"

#include <algorithm>

#include "base/errors.h"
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

}  // namespace

void verify(const Graph& graph) {
  std::vector<bool> defined = map_to_vector(
      graph.values, [](const Value& value) { return value.constant || value.contents; });
  for (const Port& input : graph.inputs) defined[input.value] = true;
  for (int id = 0; id < count_of(graph.values); ++id) {
    verify_value(graph[id]);
    expect(!defined[id] || graph[id].layout.empty(), "inputs and constants are row-major");
  }
  std::vector<bool> is_unclaimed_result(graph.values.size());
  for (const Node& node : graph.nodes) {
    expect(node.op->lowering() && node.outputs.size() == 1, "only primitives are left");
    for (const ValueId input : node.inputs) {
      expect(input != kAbsent && defined[input], "a value is defined before it is used");
    }
    expect(!defined[node.outputs[0]], "a value is defined once");
    defined[node.outputs[0]] = true;
    is_unclaimed_result[node.outputs[0]] = true;
  }
  for (const Port& output : graph.outputs) {
    expect(is_unclaimed_result[output.value], "each output is the result of a node of its own");
    expect(graph[output.value].layout.empty(), "outputs are row-major");
    is_unclaimed_result[output.value] = false;
  }
}

}  // namespace frit::graph
