#include "builder/infer_statement.h"

#include <algorithm>

#include "base/fail.h"
#include "base/ranges.h"
#include "builder/infer_call.h"
#include "containers/container_ops.h"
#include "graph/op_def.h"

namespace frit::builder {
namespace {

using graph::Draft;
using graph::PartialType;
using graph::Shape;
using graph::ValueId;
using sym::Expr;
using sym::ShapeEnv;

// A longer formula tells a reader nothing, and its text can grow exponentially.
constexpr int64_t kHeaviestPrintedSize = 32;

// The types of a loop that changes a size are inferred again, and so are the types of all the loops
// inside that loop. From this depth on, a loop is assumed to keep no size, so that the work does
// not double at every level.
constexpr int kDeepestSteadyLoop = 6;

int symbol_count(const ShapeEnv& env) { return count_of(env.contract().sources); }

// `end` is the environment in which the types of the body's statements have been inferred.
graph::BodyEnd end_of(const Draft& draft, int body, const ShapeEnv& end, int outer_symbols) {
  const auto type_of = [&](const Draft::Port& output) { return draft.values[output.value].type; };
  return {map_to_vector(draft.scopes[body].outputs, type_of), end.facts(), outer_symbols};
}

// Names each new size after the value that has it.
graph::NewSize sizes_of(const Draft& draft, std::vector<ValueId> values, ShapeEnv& env) {
  return [&draft, values = std::move(values), &env](int position, int axis) {
    return unknown_size(env, draft.values[values[position]].name, axis);
  };
}

// A branch may well be invalid for sizes, or for an iteration, that do not take the branch.
Faults in_branch(Faults faults) {
  return faults == Faults::kRefuse ? Faults::kRefuseUnsupported : faults;
}

std::vector<PartialType> infer_branches(Draft& draft, const Draft::Statement& statement,
                                        ShapeEnv& env, Faults faults) {
  const std::vector<ValueId>& outputs = statement.node.outputs;
  std::vector<ShapeEnv> inner_envs(statement.bodies.size(), env);
  std::vector<graph::BodyEnd> ends;
  for (int i = 0; i < count_of(statement.bodies); ++i) {
    const int body = statement.bodies[i];
    check_ports(statement.node, i, ports_of(draft.scopes[body]), 0, count_of(outputs));
    for (const int inner : draft.scopes[body].statements) {
      infer_statement(draft, inner, inner_envs[i], in_branch(faults));
    }
    ends.push_back(end_of(draft, body, inner_envs[i], symbol_count(env)));
  }
  const graph::NewSize new_size = sizes_of(draft, outputs, env);
  std::vector<PartialType> results(outputs.size());
  for (int i = 0; i < count_of(outputs); ++i) results[i] = branch_result(ends, i, new_size);
  return results;
}

// Infers the types in one of a loop's bodies, and returns what is known at the end of that body.
ShapeEnv infer_iteration(Draft& draft, const Draft::Statement& loop, int position,
                         const graph::LoopTypes& types, ShapeEnv env, Faults faults) {
  const Draft::Scope& body = draft.scopes[loop.bodies[position]];
  const auto inputs =
      map_to_vector(body.inputs, [](const Draft::Port& port) { return port.value; });
  std::vector<PartialType> parameters = types.parameters(position, sizes_of(draft, inputs, env));
  for (int i = 0; i < count_of(inputs); ++i) {
    set_type(draft.values[inputs[i]], std::move(parameters[i]), env);
  }
  for (const int inner : body.statements) {
    const bool has_bodies = !draft.statements[inner].bodies.empty();
    infer_statement(draft, inner, env, has_bodies ? in_branch(faults) : faults);
  }
  return env;
}

std::vector<PartialType> infer_loop(Draft& draft, const Draft::Statement& loop, ShapeEnv& env,
                                    Faults faults) {
  const auto type_of = [&](ValueId id) {
    return id == graph::kAbsent ? PartialType{} : draft.values[id].type;
  };
  graph::LoopTypes types(
      loop.node, map_to_vector(loop.node.inputs, type_of),
      map_to_vector(loop.bodies, [&](int body) { return ports_of(draft.scopes[body]); }));
  if (draft.depth(loop.scope) >= kDeepestSteadyLoop) types.forget_sizes();
  while (true) {
    const ShapeEnv inner_env = infer_iteration(draft, loop, 0, types, env, faults);
    const graph::BodyEnd end = end_of(draft, loop.bodies[0], inner_env, symbol_count(env));
    if (types.widen(end)) continue;
    if (loop.bodies.size() > 1) infer_iteration(draft, loop, 1, types, env, faults);
    return types.results(end, sizes_of(draft, loop.node.outputs, env));
  }
}

// Only dtypes are followed through a sequence, and nothing through an optional or a body.
// As in compiling, the tensors that are put in decide the dtype, whatever SequenceEmpty declares.
PartialType infer_container_call(const Draft& draft, const graph::Node& node) {
  const std::string& op = node.op->name();
  if (op.find("Sequence") == std::string::npos || op == "SequenceMap" || op == "SequenceEmpty") {
    return {};
  }
  if (op == "SequenceLength") return {DType::kInt64, Shape()};
  if (op == "SequenceInsert") return {.held_dtype = draft.values[node.inputs[1]].type.dtype};
  const PartialType& first = draft.values[node.inputs[0]].type;
  if (op == "SequenceAt" || op == "ConcatFromSequence") return {first.held_dtype};
  return {.held_dtype = first.dtype ? first.dtype : first.held_dtype};
}

std::vector<PartialType> infer_results(Draft& draft, const Draft::Statement& statement,
                                       ShapeEnv& env, Faults faults) {
  if (containers::is_container_op(*statement.node.op)) {
    return std::vector(statement.node.outputs.size(), infer_container_call(draft, statement.node));
  }
  if (statement.bodies.empty()) return infer_call(draft, statement.node, env);
  if (statement.node.op->selector()) return infer_branches(draft, statement, env, faults);
  return infer_loop(draft, statement, env, faults);
}

}  // namespace

void infer_statement(Draft& draft, int statement, ShapeEnv& env, Faults faults) {
  const std::vector<ValueId>& outputs = draft.statements[statement].node.outputs;
  std::vector<PartialType> results;
  try {
    results = infer_results(draft, draft.statements[statement], env, faults);
  } catch (const InternalError&) {
    throw;
  } catch (const UnsupportedError&) {
    if (faults != Faults::kLeave) throw;
  } catch (const Error&) {
    if (faults == Faults::kRefuse) throw;
  }
  if (results.empty()) results.resize(outputs.size());
  for (int i = 0; i < count_of(outputs); ++i) {
    if (outputs[i] == graph::kAbsent) continue;
    Draft::Value& output = draft.values[outputs[i]];
    // No dtype depends on a size, so a dtype that was known under other sizes still holds.
    if (!results[i].dtype) results[i].dtype = output.type.dtype;
    set_type(output, std::move(results[i]), env);
  }
}

void set_type(Draft::Value& value, PartialType type, const ShapeEnv& env) {
  value.type = std::move(type);
  value.shape.reset();
  if (!value.type.shape) return;
  std::vector<Dimension>& shape = value.shape.emplace();
  for (const Expr& size : *value.type.shape) {
    if (size.constant()) {
      shape.emplace_back(size.offset());
    } else if (size.weight() > kHeaviestPrintedSize) {
      shape.emplace_back(fmt::format("{}.shape[{}]", value.name, shape.size()));
    } else {
      shape.emplace_back(sym::to_string(size, env.contract().namer()));
    }
  }
}

PartialType of_any_size(const PartialType& like, const std::string& name, ShapeEnv& env) {
  PartialType result{like.dtype, like.shape};
  for (int axis = 0; result.shape && axis < count_of(*result.shape); ++axis) {
    (*result.shape)[axis] = unknown_size(env, name, axis);
  }
  return result;
}

}  // namespace frit::builder
