// Operators that run their body many times. Each is a form of the one host step `exec::Repeat`.
#include <algorithm>

#include "graph/closure.h"
#include "ops/common.h"

namespace frit::ops {
namespace {

using graph::Graph;
using graph::Value;
using graph::value_of_type;
using Order = exec::Repeat::Order;

struct Looping {
  exec::Repeat form;
  /// The body's inputs before the carried values.
  std::vector<Value> leading;
  std::optional<Handle> limit;
  std::optional<Handle> condition;
  std::vector<Handle> carried;
  std::vector<Handle> sequences;
  std::optional<Graph> test;
};

Type type_of(Handle value) { return {value.dtype(), value.shape()}; }

std::vector<Handle> operands(const Expansion& x, int begin, int end) {
  return map_to_vector(axis_range(begin, end),
                       [&](int64_t operand) { return x.input(static_cast<int>(operand)); });
}

graph::Closure close_body(const Expansion& x, const Looping& looping,
                          const std::vector<Value>& carried) {
  std::vector<Value> parameters = looping.leading;
  parameters.insert(parameters.end(), carried.begin(), carried.end());
  for (const Handle sequence : looping.sequences) {
    Type entry = type_of(sequence);
    entry.shape.erase(entry.shape.begin());
    parameters.push_back(value_of_type(entry));
  }
  return close(x.builder(), *x.node().bodies[0].graph, parameters, x.node().captures(0));
}

Type stacked(const Expansion& x, Type entry, const Order& order, const Expr& length) {
  entry.shape.insert(entry.shape.begin() + x.axis(order.axis, count_of(entry.shape) + 1), length);
  return entry;
}

// What a loop that never runs gives for a stack: no entries, of the type that the first would have
// had. If that cannot be told either, the file's word has to do.
Handle empty_stack(const Expansion& x, const Value& entry, const TensorInfo& declared,
                   const Order& order) {
  Type type{declared.dtype, {0}};
  if (!entry.is_dynamically_typed()) {
    type = stacked(x, entry.type, order, 0);
  } else if (declared.shape) {
    const auto size_of = [](const Dimension& size) {
      return Expr(size.index() == 0 ? std::get<int64_t>(size) : 0);
    };
    type = stacked(x, {declared.dtype, map_to_vector(*declared.shape, size_of)}, order, 0);
  }
  for (Expr& size : type.shape) size = sym::max(size, 0);
  return expand(x.builder().scalar(Scalar::from_integer(type.dtype, 0)), type.shape);
}

Value stack_value(const Expansion& x, const Looping& looping, const Type& entry,
                  const Order& order) {
  if (looping.sequences.empty()) {
    return {.type = stacked(x, entry, order, x.count()), .typing = graph::Typing::kPartial};
  }
  return value_of_type(stacked(x, entry, order, looping.sequences[0].shape()[0]));
}

bool is_always_true(const Value& condition) {
  return condition.constant && condition.constant->size() == 1 &&
         condition.constant->element(0) == Scalar::highest(DType::kBool);
}

// Most loops only count, and hand back the condition that they were given.
void drop_condition(graph::Closure& body, exec::Repeat& form) {
  Graph shorter = *body.body.graph;
  shorter.outputs.erase(shorter.outputs.begin());
  body.body.graph = std::make_shared<const Graph>(std::move(shorter));
  form.yields_condition = false;
}

std::vector<Handle> repeat(const Expansion& x, Looping looping) {
  graph::Builder& builder = x.builder();
  exec::Repeat& form = looping.form;
  form.carried = count_of(looping.carried);
  const int first_result = form.yields_condition ? 1 : 0;
  check_body(x, 0, count_of(looping.leading) + form.carried + count_of(looping.sequences),
             first_result + x.output_count());

  // If one iteration keeps the carried values' types, all do. If not, each finds out what it gets.
  std::vector<Value> results =
      map_to_vector(looping.carried, [](Handle value) { return value_of_type(type_of(value)); });
  graph::Closure body = close_body(x, looping, results);
  const std::vector<Value> first = infer_results(builder, body);
  const bool is_steady =
      std::ranges::equal(std::span(first).subspan(first_result, form.carried), looping.carried,
                         [](const Value& next, Handle value) {
                           return !next.is_dynamically_typed() && next.type == type_of(value);
                         });
  if (!is_steady) {
    std::ranges::fill(results, value_of_type({}));
    body = close_body(x, looping, results);
  }
  if (is_steady && form.yields_condition && is_always_true(first[0])) drop_condition(body, form);
  std::optional<graph::Closure> test;
  if (looping.test) test = close(builder, *looping.test, results, x.node().captures(1));

  graph::Node host_step{.op = x.node().op, .action = form};
  const auto pass = [&](Handle operand) { host_step.inputs.push_back(operand.id); };
  pass(looping.limit.value_or(builder.scalar(Scalar::highest(DType::kInt64))));
  pass(looping.condition.value_or(builder.scalar(Scalar::highest(DType::kBool))));
  std::ranges::for_each(looping.carried, pass);
  std::ranges::for_each(looping.sequences, pass);
  for (int i = 0; i < count_of(form.stacks); ++i) {
    const int position = first_result + form.carried + i;
    const Value& entry = first[position];
    pass(empty_stack(x, entry, x.node().bodies[0].graph->outputs[position].declared,
                     form.stacks[i]));
    results.push_back(is_steady && !entry.is_dynamically_typed()
                          ? stack_value(x, looping, entry.type, form.stacks[i])
                          : value_of_type({}));
  }
  body.attach_to(host_step);
  if (test) test->attach_to(host_step);
  return builder.add_host_step(std::move(host_step), std::move(results));
}

int stack_count(const Expansion& x, const Looping& looping) {
  if (x.output_count() < count_of(looping.carried)) x.invalid("needs an output for each state");
  return x.output_count() - count_of(looping.carried);
}

// As in ONNX Runtime and onnx.reference, the body's condition counts even if the node has none.
std::vector<Handle> onnx_loop(Expansion& x) {
  Looping looping{.carried = operands(x, 2, x.operand_count())};
  check_body(x, 0, 2 + count_of(looping.carried), 1 + x.output_count());
  if (x.has(0)) looping.limit = one_element_input(x, 0);
  if (x.has(1)) looping.condition = one_element_input(x, 1);

  // Files declare the counter and the condition either as scalars or as vectors of one element.
  const auto declared_shape = [&](int input) {
    const auto& shape = x.node().bodies[0].graph->inputs[input].declared.shape;
    return Shape(shape && shape->size() == 1 ? 1 : 0, 1);
  };
  const Handle yes = reshape(x.builder().scalar(Scalar::highest(DType::kBool)), declared_shape(1));
  looping.leading = {value_of_type(Type{DType::kInt64, declared_shape(0)}), yes.value()};
  looping.form = {.counter_rank = count_of(declared_shape(0)),
                  .yields_condition = true,
                  .stacks = std::vector<Order>(stack_count(x, looping))};
  return repeat(x, std::move(looping));
}

std::vector<Handle> while_loop(Expansion& x) {
  if (x.output_count() != x.operand_count()) x.invalid("needs an output for each value");
  check_body(x, 1, x.operand_count(), 1);
  Graph test = *x.node().bodies[1].graph;
  const graph::ValueId truth = test.add({});
  test.nodes.push_back({.op = x.builder().registry().find("frit.Truth"),
                        .inputs = {test.outputs[0].value},
                        .outputs = {truth},
                        .origin = x.node().origin});
  test.outputs[0].value = truth;
  return repeat(x, {.carried = operands(x, 0, x.operand_count()), .test = std::move(test)});
}

std::vector<Order> scan_orders(const Expansion& x, const std::string& role, int count) {
  const auto list = [&](const std::string& name) {
    Integers given = x.has_attribute(name) ? x.attribute<Integers>(name) : Integers(count);
    if (count_of(given) != count) x.invalid("needs an entry in " + name + " for each such " + role);
    return given;
  };
  const Integers axes = list("scan_" + role + "_axes");
  const Integers directions = list("scan_" + role + "_directions");
  return map_to_vector(axis_range(0, count), [&](int64_t i) {
    if (directions[i] != 0 && directions[i] != 1) x.invalid("has a direction other than 0 or 1");
    return Order{axes[i], directions[i] == 1};
  });
}

std::vector<Handle> scan(Expansion& x) {
  const int64_t scanned = x.integer("num_scan_inputs");
  if (scanned < 1 || scanned > x.operand_count()) x.invalid("has a wrong num_scan_inputs");
  const int states = x.operand_count() - static_cast<int>(scanned);
  Looping looping{.carried = operands(x, 0, states)};
  looping.form.sequences = scan_orders(x, "input", x.operand_count() - states);
  looping.form.stacks = scan_orders(x, "output", stack_count(x, looping));
  for (int i = states; i < x.operand_count(); ++i) {
    const int axis = x.axis(looping.form.sequences[i - states].axis, x.rank(i));
    Integers order = axis_range(0, x.rank(i));
    std::rotate(order.begin(), order.begin() + axis, order.begin() + axis + 1);
    looping.sequences.push_back(transpose(x.input(i), order));
    x.env().require(sym::equal(looping.sequences[0].shape()[0], x.shape(i)[axis]),
                    "sequences of one length");
  }
  return repeat(x, std::move(looping));
}

}  // namespace

void add_loops(Registry& registry) {
  registry.add(OpDef("Loop", "Runs the body up to M times, while its condition holds.")
                   .optional_input("M", kInt64Type)
                   .optional_input("cond", kBoolType)
                   .variadic_input("v_initial", Arity::kAnyNumber, kAllTypes)
                   .body("body")
                   .output("v_final_and_scan_outputs", Arity::kVariadic)
                   .decompose_all(onnx_loop));
  registry.add(OpDef("frit.While", "Replaces the values by the body's, while the test is true.")
                   .trait(Trait::kPublished)
                   .variadic_input("values", Arity::kVariadic, kAllTypes)
                   .body("body")
                   .body("test")
                   .output("results", Arity::kVariadic)
                   .decompose_all(while_loop));
  registry.add(OpDef("Scan", "Runs the body on each entry of some sequences, carrying a state.")
                   .variadic_input("initial_state_and_scan_inputs", Arity::kVariadic, kAllTypes)
                   .body("body")
                   .output("final_state_and_scan_outputs", Arity::kVariadic)
                   .required_attribute<int64_t>("num_scan_inputs")
                   .optional_attribute<Integers>("scan_input_axes")
                   .optional_attribute<Integers>("scan_input_directions")
                   .optional_attribute<Integers>("scan_output_axes")
                   .optional_attribute<Integers>("scan_output_directions")
                   .decompose_all(scan));
}

}  // namespace frit::ops
