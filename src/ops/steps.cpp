#include "ops/steps.h"

#include <algorithm>

namespace frit::ops {
namespace {

bool is_there(Handle operand) { return operand.id != graph::kAbsent; }

int count_there(const Handles& operands, int begin, int end) {
  return static_cast<int>(
      std::count_if(operands.begin() + begin, operands.begin() + end, is_there));
}

Handles as_scan(const Expansion& call, const Steps& steps, int result_count) {
  const Registry& registry = call.builder().registry();
  graph::Graph body;
  graph::Node step{
      .op = registry.find(steps.op), .attributes = steps.attributes, .origin = call.node().origin};
  graph::Node scan{.op = registry.find("Scan"),
                   .outputs = std::vector<graph::ValueId>(result_count)};
  for (int i = 0; i < count_of(steps.operands); ++i) {
    step.inputs.push_back(is_there(steps.operands[i]) ? body.add({}) : graph::kAbsent);
    if (!is_there(steps.operands[i])) continue;
    scan.inputs.push_back(steps.operands[i].id);
    body.inputs.push_back({{.name = step.op->inputs()[i].name}, step.inputs[i]});
  }
  for (int i = 0; i < result_count; ++i) {
    step.outputs.push_back(body.add({}));
    body.outputs.push_back({{.name = "state"}, step.outputs[i]});
  }
  body.nodes.push_back(std::move(step));
  scan.bodies = {{std::make_shared<const graph::Graph>(std::move(body)),
                  count_there(steps.operands, steps.first_fixed, count_of(steps.operands))}};
  const int64_t scanned = count_there(steps.operands, steps.first_scanned, steps.first_fixed);
  const int64_t direction = steps.is_reversed ? 1 : 0;
  scan.attributes = {{"num_scan_inputs", scanned},
                     {"scan_input_axes", Integers(scanned, steps.axis)},
                     {"scan_input_directions", Integers(scanned, direction)},
                     {"scan_output_axes", Integers{steps.axis}},
                     {"scan_output_directions", Integers{direction}}};
  return call.builder().call(std::move(scan));
}

}  // namespace

Handles run_steps(const Expansion& call, Steps steps) {
  const int result_count = count_there(steps.operands, 0, steps.first_scanned) + 1;
  const Expr length = steps.operands[steps.first_scanned].shape()[steps.axis];
  if (!call.env().facts().proves(sym::equal(length, 1))) return as_scan(call, steps, result_count);

  // A model that streams takes one step a call. A single step needs no loop, and so fuses with the
  // surrounding nodes.
  for (int i = steps.first_scanned; i < steps.first_fixed; ++i) {
    if (is_there(steps.operands[i]))
      steps.operands[i] = without_axis(steps.operands[i], steps.axis);
  }
  Handles results = call_all(steps.op, steps.operands, std::move(steps.attributes), result_count);
  results.back() = with_axis(results.back(), steps.axis);
  return results;
}

}  // namespace frit::ops
