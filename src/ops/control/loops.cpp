// Operators that run their body many times. Each operator becomes the same kind of host step,
// `exec::Repeat`.
#include <algorithm>

#include "base/fail.h"
#include "graph/closure.h"
#include "graph/control_flow.h"
#include "ops/common.h"

namespace frit::ops {
namespace {

using exec::Repeat;
using graph::Node;
using graph::PartialType;

// A Loop's operands begin with a limit and a condition.
constexpr int kLimit = 0;
constexpr int kCondition = 1;

[[noreturn]] void refuse_loop(const Node& node, std::string_view problem) {
  fail<ModelError>("node {} {}", node.origin, problem);
}

int stack_count(const Node& node, int carried) {
  if (count_of(node.outputs) < carried) refuse_loop(node, "needs an output for each state");
  return count_of(node.outputs) - carried;
}

// As in ONNX Runtime and onnx.reference, the body's condition counts even if the node has no
// condition operand.
Repeat onnx_loop_signature(const Node& node) {
  const int carried = std::max(count_of(node.operands()) - 2, 0);
  return {.counter_rank = 0,
          .yields_condition = true,
          .carried = carried,
          .stacks = std::vector<Repeat::Order>(stack_count(node, carried))};
}

Repeat while_signature(const Node& node) {
  if (node.outputs.size() != node.operands().size()) {
    refuse_loop(node, "needs an output for each value");
  }
  return {.carried = count_of(node.outputs)};
}

std::vector<Repeat::Order> scan_orders(const Node& node, const std::string& role, int count) {
  const auto list = [&](const std::string& name) {
    const auto found = node.attributes.find(name);
    Integers given =
        found == node.attributes.end() ? Integers(count) : std::get<Integers>(found->second);
    if (count_of(given) != count) {
      refuse_loop(node, "needs an entry in " + name + " for each such " + role);
    }
    return given;
  };
  const Integers axes = list("scan_" + role + "_axes");
  const Integers directions = list("scan_" + role + "_directions");
  return map_to_vector(axis_range(0, count), [&](int64_t i) {
    if (directions[i] != 0 && directions[i] != 1) {
      refuse_loop(node, "has a direction other than 0 or 1");
    }
    return Repeat::Order{axes[i], directions[i] == 1};
  });
}

Repeat scan_signature(const Node& node) {
  const int64_t scanned = std::get<int64_t>(node.attributes.at("num_scan_inputs"));
  const int operands = count_of(node.operands());
  if (scanned < 1 || scanned > operands) refuse_loop(node, "has a wrong num_scan_inputs");
  const int carried = operands - static_cast<int>(scanned);
  return {.carried = carried,
          .sequences = scan_orders(node, "input", operands - carried),
          .stacks = scan_orders(node, "output", stack_count(node, carried))};
}

graph::LoopTypes loop_types(const Expansion& x) {
  const auto type_of = [](Handle operand) {
    return operand.id == graph::kAbsent ? PartialType{}
                                        : PartialType{operand.dtype(), operand.shape()};
  };
  const auto ports = [](const graph::Body& body) { return ports_of(body); };
  return {x.node(), map_to_vector(x.inputs(), type_of), map_to_vector(x.node().bodies, ports)};
}

Handle always(const Expansion& x) { return x.builder().scalar(Scalar::highest(DType::kBool)); }

// The host step's operands: the limit, the condition, the carried values, and the sequences with
// their scanned axes first.
Handles repeat_operands(const Expansion& x, const graph::LoopTypes& types) {
  const Repeat& signature = types.signature();
  const auto is_given = [&](int operand) { return signature.counter_rank && x.has(operand); };
  Handles operands{is_given(kLimit) ? one_element_input(x, kLimit)
                                    : x.builder().scalar(Scalar::highest(DType::kInt64)),
                   is_given(kCondition) ? one_element_input(x, kCondition) : always(x)};
  int next = types.first_carried();
  for (int i = 0; i < signature.carried; ++i) operands.push_back(x.input(next++));
  std::optional<Expr> length;
  for (const Repeat::Order& order : signature.sequences) {
    const Handle sequence = x.input(next++);
    const int axis = x.axis(order.axis, sequence.rank());
    Integers axes = axis_range(0, sequence.rank());
    std::rotate(axes.begin(), axes.begin() + axis, axes.begin() + axis + 1);
    operands.push_back(transpose(sequence, axes));
    if (!length) length = sequence.shape()[axis];
    x.env().require(sym::equal(*length, sequence.shape()[axis]), "sequences of one length");
  }
  return operands;
}

graph::NewSize counts_of(const Expansion& x) {
  return [&x](int /*position*/, int /*axis*/) { return x.count(); };
}

// An iteration runs only while the condition holds, so the body takes its condition input as a
// constant.
graph::Closure close_body(const Expansion& x, const graph::LoopTypes& types) {
  std::vector<graph::Value> parameters =
      map_to_vector(types.parameters(0, counts_of(x)), graph::value_of);
  if (types.signature().counter_rank) {
    parameters[kCondition] = reshape(always(x), parameters[kCondition].type.shape).value();
  }
  return close(x.builder(), *x.node().bodies[0].graph, parameters, x.node().captures(0));
}

graph::Closure close_test(const Expansion& x, const graph::LoopTypes& types) {
  graph::Graph test = *x.node().bodies[1].graph;
  const graph::ValueId truth = test.add({});
  test.nodes.push_back({.op = x.builder().registry().find("frit.Truth"),
                        .inputs = {test.outputs[0].value},
                        .outputs = {truth},
                        .origin = x.node().origin});
  test.outputs[0].value = truth;
  return close(x.builder(), test, map_to_vector(types.parameters(1, counts_of(x)), graph::value_of),
               x.node().captures(1));
}

// What a loop that never runs gives for a stack: no entries, of the type that the first entry would
// have had. If that type is unknown too, the type that the file declares is used.
Handle empty_stack(const Expansion& x, const graph::LoopTypes& types, int stack,
                   const graph::BodyEnd& first_iteration) {
  const int position = types.signature().first_carried_result() + types.signature().carried + stack;
  const PartialType& entry = first_iteration.results[position];
  const TensorInfo& declared = x.node().bodies[0].graph->outputs[position].declared;
  Shape shape{0};
  if (entry.shape) {
    shape = types.stack_shape(stack, *entry.shape, 0);
  } else if (declared.shape) {
    const auto size_of = [](const Dimension& size) {
      return Expr(size.index() == 0 ? std::get<int64_t>(size) : 0);
    };
    shape = types.stack_shape(stack, map_to_vector(*declared.shape, size_of), 0);
  }
  for (Expr& size : shape) size = sym::max(size, 0);
  return expand(x.builder().scalar(Scalar::from_integer(entry.dtype.value_or(declared.dtype), 0)),
                shape);
}

bool is_always_true(const PartialType& condition) {
  return condition.constant && condition.constant->size() == 1 &&
         condition.constant->element(0) == Scalar::highest(DType::kBool);
}

// Most loops only count, and hand back the condition that they were given.
void drop_condition(graph::Closure& body, Repeat& repeat) {
  graph::Graph shorter = *body.body.graph;
  shorter.outputs.erase(shorter.outputs.begin());
  body.body.graph = std::make_shared<const graph::Graph>(std::move(shorter));
  repeat.yields_condition = false;
}

// The compiler makes one guess: that the carried values keep their types. If an iteration changes a
// carried type, the results are dynamically typed, and each iteration finds out the types of its
// inputs at run time.
Handles loop_at_run_time(Expansion& x) {
  graph::LoopTypes types = loop_types(x);
  Handles operands = repeat_operands(x, types);
  graph::Closure body = close_body(x, types);
  const graph::BodyEnd first{infer_results(x.builder(), body), x.env().facts()};
  Repeat repeat = types.signature();
  std::vector<PartialType> results(x.output_count());
  if (types.widen(first)) {
    types.forget_types();
    body = close_body(x, types);
  } else {
    results = types.results(first, counts_of(x));
    if (repeat.yields_condition && is_always_true(first.results[0])) drop_condition(body, repeat);
  }
  for (int i = 0; i < count_of(repeat.stacks); ++i) {
    operands.push_back(empty_stack(x, types, i, first));
  }
  Node step{.op = x.node().op,
            .inputs = map_to_vector(operands, [](Handle operand) { return operand.id; }),
            .action = repeat};
  body.attach_to(step);
  if (x.node().bodies.size() > 1) close_test(x, types).attach_to(step);
  return x.builder().add_host_step(std::move(step), map_to_vector(results, graph::value_of));
}

}  // namespace

void add_loops(Registry& registry) {
  registry.add(OpDef("Loop", "Runs the body up to M times, while its condition holds.")
                   .optional_input("M", kInt64Type)
                   .optional_input("cond", kBoolType)
                   .variadic_input("v_initial", Arity::kAnyNumber, kAnyType)
                   .body("body")
                   .output("v_final_and_scan_outputs", Arity::kVariadic)
                   .loop(onnx_loop_signature)
                   .decompose_all(loop_at_run_time));
  registry.add(OpDef("frit.While", "Replaces the values by the body's, while the test is true.")
                   .trait(Trait::kPublished)
                   .variadic_input("values", Arity::kVariadic, kAnyType)
                   .body("body")
                   .body("test")
                   .output("results", Arity::kVariadic)
                   .loop(while_signature)
                   .decompose_all(loop_at_run_time));
  registry.add(OpDef("Scan", "Runs the body on each entry of some sequences, carrying a state.")
                   .variadic_input("initial_state_and_scan_inputs", Arity::kVariadic, kAnyType)
                   .body("body")
                   .output("final_state_and_scan_outputs", Arity::kVariadic)
                   .required_attribute<int64_t>("num_scan_inputs")
                   .optional_attribute<Integers>("scan_input_axes")
                   .optional_attribute<Integers>("scan_input_directions")
                   .optional_attribute<Integers>("scan_output_axes")
                   .optional_attribute<Integers>("scan_output_directions")
                   .loop(scan_signature)
                   .decompose_all(loop_at_run_time));
}

}  // namespace frit::ops
