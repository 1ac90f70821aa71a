// Operators that run one of their bodies. The decomposition here leaves the choice to run time; the
// pass select-branches makes the choice at compile time where possible.
#include <algorithm>

#include "graph/closure.h"
#include "graph/control_flow.h"
#include "ops/common.h"

namespace frit::ops {
namespace {

// The size on one axis of a result, for whichever body `choice` names.
Expr chosen_size(const Expansion& x, std::span<const graph::BodyEnd> bodies, int result, int axis,
                 const Expr& choice) {
  Expr size;
  for (int i = 0; i < count_of(bodies); ++i) {
    const Shape& shape = *bodies[i].results[result].shape;
    size = size + (sym::indicator(sym::equal(choice, i)) * shape[axis]);
  }
  return x.env().abbreviate(sym::max(size, 0));
}

// A result that differs between the bodies is dynamically typed, and so cuts the graph. But if only
// sizes differ and the host can tell the choice, a formula gives those sizes, and the host step
// then takes the host's answer as its selector too.
graph::Value merged_result(const Expansion& x, std::span<const graph::BodyEnd> bodies, int position,
                           Handle& selector) {
  bool is_known = true;
  const graph::PartialType type = branch_result(bodies, position, [&](int result, int axis) {
    const std::optional<Expr> choice = graph::decided_by_inputs(selector);
    is_known = choice.has_value();
    if (!choice) return Expr();
    selector = x.builder().known(DType::kInt64, {}, {*choice});
    return chosen_size(x, bodies, result, axis, *choice);
  });
  return graph::value_of(is_known ? type : graph::PartialType{});
}

std::vector<Handle> branch_at_run_time(Expansion& x) {
  Handle selector = x.node().op->selector()(x);
  exec::Branch branch;
  for (int i = 0; i < x.output_count(); ++i) {
    if (x.node().bodies[0].graph->outputs[i].holds_sequence) branch.sequences.push_back(i);
  }
  graph::Node step{.op = x.node().op, .action = branch};
  std::vector<graph::BodyEnd> bodies;
  for (int i = 0; i < count_of(x.node().bodies); ++i) {
    const graph::Closure closure =
        close(x.builder(), *x.node().bodies[i].graph, {}, x.node().captures(i));
    closure.attach_to(step);
    bodies.push_back({infer_results(x.builder(), closure), x.env().facts()});
  }
  std::vector<graph::Value> results(x.output_count());
  for (int i = 0; i < x.output_count(); ++i) results[i] = merged_result(x, bodies, i, selector);
  step.inputs.insert(step.inputs.begin(), selector.id);
  return x.builder().add_host_step(std::move(step), std::move(results));
}

OpDef branching(OpDef definition, const graph::Selector& select) {
  return definition.output("outputs", Arity::kVariadic)
      .selector([select](Expansion& x) {
        for (int i = 0; i < count_of(x.node().bodies); ++i) {
          check_ports(x.node(), i, ports_of(x.node().bodies[i]), 0, x.output_count());
        }
        return select(x);
      })
      .decompose_all(branch_at_run_time);
}

Handle truth(Expansion& x) {
  if (x.rank(0) == 0 && x.dtype(0) == DType::kString) {
    return call("Not", {call("Equal", {x.input(0), x.input(0).like(0)})});
  }
  if (x.rank(0) == 0) return cast(x.input(0), DType::kBool);
  Expr least = 1;
  for (const Expr& size : x.shape(0)) least = sym::min(least, size);
  return x.builder().known(DType::kBool, {}, {x.env().facts().simplify(least)});
}

// An index that is out of range selects the last branch. A uint64 index that the cast makes
// negative was past the end as well.
Handle case_position(Expansion& x) {
  if (x.rank(0) != 0) x.invalid("needs a scalar for its index");
  const Handle index = cast(x.input(0), DType::kInt64);
  const Handle last = index.like(count_of(x.node().bodies) - 1);
  return call("Where", {call("Less", {index, index.like(0)}), last, call("Min", {index, last})});
}

std::vector<Handle> continue_after_cut(Expansion& x) {
  graph::Node host_step{.op = x.node().op, .action = exec::Continue{}};
  close(x.builder(), *x.node().bodies[0].graph, {}, x.node().captures(0)).attach_to(host_step);
  return x.builder().add_host_step(std::move(host_step),
                                   std::vector(x.output_count(), graph::value_of_type({})));
}

}  // namespace

void add_branches(Registry& registry) {
  registry.add(
      OpDef("frit.Truth", "Whether a scalar is not zero or empty, or a tensor has any element.")
          .input("condition")
          .output("truth")
          .dtypes(kAnyType)
          .decompose(truth));
  // A bool selects by its number, so the branch for false comes first.
  registry.add(branching(OpDef("If", "Runs the branch that the condition's one element chooses.")
                             .input("cond", kBoolType)
                             .body("else_branch")
                             .body("then_branch"),
                         [](Expansion& x) { return scalar_input(x, 0); }));
  registry.add(branching(OpDef("frit.Cond", "Runs the branch that the condition's truth chooses.")
                             .trait(Trait::kPublished)
                             .input("condition")
                             .dtypes(kAnyType)
                             .body("otherwise")
                             .body("then"),
                         [](Expansion& x) { return call("frit.Truth", {x.input(0)}); }));
  registry.add(branching(OpDef("frit.Case", "Runs the branch with this index, or else the last.")
                             .trait(Trait::kPublished)
                             .input("index", kIntegerTypes)
                             .repeated_body("branch"),
                         case_position));
  registry.add(OpDef("frit.Continue", "Runs the nodes after a cut, once their sizes are known.")
                   .body("continuation")
                   .output("outputs", Arity::kVariadic)
                   .decompose_all(continue_after_cut));
}

}  // namespace frit::ops
