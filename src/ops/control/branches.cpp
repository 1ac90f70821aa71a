// Operators that run one of their bodies. The decomposition here leaves the choice to run time;
// the pass select-branches makes it beforehand where it can.
#include <algorithm>

#include "graph/closure.h"
#include "ops/common.h"

namespace frit::ops {
namespace {

using Values = std::vector<graph::Value>;

// The type of a result that has one of these, whichever `choice` says.
Type chosen_type(const Expansion& x, const std::vector<Type>& types, const Expr& choice) {
  Type result = types.front();
  for (int axis = 0; axis < count_of(result.shape); ++axis) {
    const auto agrees = [&](const Type& type) { return type.shape[axis] == result.shape[axis]; };
    if (std::ranges::all_of(types, agrees)) continue;
    Expr size;
    for (int i = 0; i < count_of(types); ++i) {
      size = size + (sym::indicator(sym::equal(choice, i)) * types[i].shape[axis]);
    }
    result.shape[axis] = x.env().abbreviate(sym::max(size, 0));
  }
  return result;
}

// Unlike results are open, and so cut the graph. But where only their sizes differ and the host can
// tell the choice, a formula gives those, and the host step then goes by the host's answer too.
std::optional<Type> result_type(const Expansion& x, const std::vector<Values>& by_body, int result,
                                Handle& selector) {
  std::vector<Type> types;
  for (const Values& results : by_body) {
    if (results[result].is_dynamically_typed()) return std::nullopt;
    const Type& type = types.emplace_back(results[result].type);
    if (type.dtype != types[0].dtype || type.shape.size() != types[0].shape.size()) {
      return std::nullopt;
    }
  }
  if (std::ranges::count(types, types[0]) == count_of(types)) return types[0];
  const std::optional<Expr> choice = graph::decided_by_inputs(selector);
  if (!choice) return std::nullopt;
  selector = x.builder().known(DType::kInt64, {}, {*choice});
  return chosen_type(x, types, *choice);
}

std::vector<Handle> branch_at_run_time(Expansion& x) {
  Handle selector = x.node().op->selector()(x);
  graph::Node host_step{.op = x.node().op, .action = exec::Branch{}};
  std::vector<Values> by_body;
  for (int i = 0; i < count_of(x.node().bodies); ++i) {
    const graph::Closure closure =
        close(x.builder(), *x.node().bodies[i].graph, {}, x.node().captures(i));
    closure.attach_to(host_step);
    by_body.push_back(infer_results(x.builder(), closure));
  }
  std::vector<graph::Value> results;
  results.reserve(x.output_count());
  for (int i = 0; i < x.output_count(); ++i) {
    results.push_back(graph::value_of_type(result_type(x, by_body, i, selector)));
  }
  host_step.inputs.insert(host_step.inputs.begin(), selector.id);
  return x.builder().add_host_step(std::move(host_step), std::move(results));
}

OpDef branching(OpDef definition, const graph::Selector& select) {
  return definition.output("outputs", Arity::kVariadic)
      .selector([select](Expansion& x) {
        for (int i = 0; i < count_of(x.node().bodies); ++i) {
          check_body(x, i, 0, x.output_count());
        }
        return select(x);
      })
      .decompose_all(branch_at_run_time);
}

Handle truth(Expansion& x) {
  if (x.rank(0) == 0) return cast(x.input(0), DType::kBool);
  Expr least = 1;
  for (const Expr& size : x.shape(0)) least = sym::min(least, size);
  return x.builder().known(DType::kBool, {}, {x.env().facts().simplify(least)});
}

// A uint64 that the cast makes negative was past the end as well.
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
  registry.add(OpDef("frit.Truth", "Whether a scalar is not zero, or a tensor has any element.")
                   .input("condition")
                   .output("truth")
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
                             .body("otherwise")
                             .body("then"),
                         [](Expansion& x) { return call("frit.Truth", {x.input(0)}); }));
  registry.add(branching(OpDef("frit.Case", "Runs the branch with this index, or else the last.")
                             .trait(Trait::kPublished)
                             .input("index", kIntegerTypes)
                             .repeated_body("branch"),
                         case_position));
  registry.add(OpDef("frit.Continue", "Runs the rest of a graph, once its sizes are known.")
                   .body("rest")
                   .output("outputs", Arity::kVariadic)
                   .decompose_all(continue_after_cut));
}

}  // namespace frit::ops
