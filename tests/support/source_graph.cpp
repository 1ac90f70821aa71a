#include "support/source_graph.h"

#include "base/ranges.h"
#include "cpu/cpu_target.h"
#include "graph/call.h"
#include "graph/fold.h"
#include "jit/options.h"
#include "ops/ops.h"

namespace frit::testing {

ValueId SourceGraph::input(const std::string& name, DType dtype, std::vector<Dimension> shape) {
  graph_.inputs.push_back({{name, dtype, std::move(shape)}, graph_.add({.name = name})});
  return graph_.inputs.back().value;
}

ValueId SourceGraph::constant(const Tensor& tensor) {
  return graph_.add(graph::constant_value(std::make_shared<Constant>(tensor)));
}

ValueId SourceGraph::integer(int64_t number) { return constant(integer_tensor(number)); }

ValueId SourceGraph::op(std::string_view name, const Values& operands,
                        graph::Attributes attributes) {
  return add(
      {.op = ops::registry().find(name), .inputs = operands, .attributes = std::move(attributes)},
      1)[0];
}

Values SourceGraph::control(std::string_view name, const Values& operands,
                            const std::vector<Body>& bodies) {
  graph::Node node{.op = ops::registry().find(name), .inputs = operands};
  for (const auto& [parameters, captures, build] : bodies) {
    SourceGraph inner;
    Values inputs(parameters + captures.size());
    for (ValueId& input : inputs) input = inner.input("inner", DType::kBool, {});
    node.bodies.push_back({std::make_shared<const graph::Graph>(inner.finish(build(inner, inputs))),
                           count_of(captures)});
    node.inputs.insert(node.inputs.end(), captures.begin(), captures.end());
  }
  const size_t output_count = node.bodies[0].graph->outputs.size();
  return add(std::move(node), output_count);
}

std::unique_ptr<jit::Module> SourceGraph::compile(const Values& outputs, Options options,
                                                  std::shared_ptr<target::Target> target) {
  if (!target) target = cpu::make_cpu_target(cpu::host_machine());
  options.threads = 1;
  return std::make_unique<jit::Module>(finish(outputs), jit::checked_options(std::move(options)),
                                       std::move(target));
}

Values SourceGraph::add(graph::Node node, size_t output_count) {
  node.origin = "'test' (" + node.op->name() + ")";
  node.outputs.resize(output_count);
  for (ValueId& output : node.outputs) output = graph_.add({});
  graph::conform_to_definition(node);
  return graph_.nodes.emplace_back(std::move(node)).outputs;
}

graph::Graph SourceGraph::finish(const Values& outputs) {
  graph::Graph whole = graph_;
  for (const ValueId output : outputs) whole.outputs.push_back({{.name = "output"}, output});
  return whole;
}

SourceGraph::Body giving(int64_t number) {
  return {.build = [number](SourceGraph& g, const Values&) { return Values{g.integer(number)}; }};
}

Tensor scalar_tensor(Scalar value) {
  Tensor tensor = Tensor::empty(value.dtype(), {});
  value.store(tensor.data(), 0);
  return tensor;
}

Tensor integer_tensor(int64_t number) {
  return scalar_tensor(Scalar::from_integer(DType::kInt64, number));
}

int64_t run_to_integer(jit::Module& model, const std::vector<Tensor>& inputs) {
  const Tensor result = model.run(inputs).outputs[0];
  return view_of(result).element(0).integer();
}

}  // namespace frit::testing
