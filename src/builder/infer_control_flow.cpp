#include "builder/infer_control_flow.h"

#include <algorithm>

#include "base/fail.h"
#include "base/ranges.h"
#include "builder/infer_call.h"
#include "containers/container_ops.h"
#include "graph/op_def.h"

namespace frit::builder {
namespace {

using graph::Draft;
using graph::Integers;
using graph::PartialType;
using graph::Shape;
using graph::ValueId;
using sym::Expr;
using sym::ShapeEnv;

// A longer formula tells a reader nothing, and its text can grow exponentially.
constexpr int64_t kHeaviestPrintedSize = 32;

// A loop that changes a size is estimated again, and so are all the loops inside it. Deeper than
// this, no size is taken to be kept, so that the work does not double at every level.
constexpr int kDeepestSteadyLoop = 6;

// Whether the size means anything where only the first so many symbols exist.
bool is_outer(const Expr& size, int symbols) {
  return std::ranges::all_of(size.symbols(), [&](sym::Symbol each) { return each.id < symbols; });
}

int symbol_count(const ShapeEnv& env) { return count_of(env.contract().sources); }

// Returns what is known at the body's end. Its inputs have their estimates already.
ShapeEnv infer_body(Draft& draft, int body, ShapeEnv env, Faults faults) {
  for (const int statement : draft.scopes[body].statements)
    infer_statement(draft, statement, env, faults);
  return env;
}

const PartialType& output_of(const Draft& draft, int body, int position) {
  return draft.values[draft.scopes[body].outputs[position].value].type;
}

void expect_ports(const Draft& draft, const Draft::Statement& statement, int body, int inputs,
                  int outputs) {
  const Draft::Scope& scope = draft.scopes[statement.bodies[body]];
  if (count_of(scope.inputs) == inputs && count_of(scope.outputs) == outputs) return;
  fail<ModelError>("node {} has a {} with {} inputs and {} outputs, but needs {} and {}",
                   statement.node.origin, statement.node.op->body_name(body), scope.inputs.size(),
                   scope.outputs.size(), inputs, outputs);
}

// What holds of a result whichever body runs. `ends` has what is known at the end of each.
PartialType merge(const std::vector<PartialType>& results, const std::vector<ShapeEnv>& ends,
                  const std::string& name, int outer_symbols, ShapeEnv& env) {
  const PartialType& first = results.front();
  // ONNX wants the dtypes to agree, so a branch that tells nothing does not count against one.
  std::optional<DType> dtype;
  for (const PartialType& result : results) {
    if (dtype && result.dtype && dtype != result.dtype) return {};
    if (result.dtype) dtype = result.dtype;
  }
  const auto has_same_rank = [&](const PartialType& result) {
    return result.shape && first.shape && result.shape->size() == first.shape->size();
  };
  if (!std::ranges::all_of(results, has_same_rank)) return {dtype};
  Shape shape;
  for (int axis = 0; axis < count_of(*first.shape); ++axis) {
    const auto common = std::ranges::find_if(results, [&](const PartialType& candidate) {
      const Expr& size = (*candidate.shape)[axis];
      bool fits_all = is_outer(size, outer_symbols);
      for (int i = 0; i < count_of(results) && fits_all; ++i) {
        fits_all = ends[i].facts().proves(sym::equal(size, (*results[i].shape)[axis]));
      }
      return fits_all;
    });
    shape.push_back(common != results.end() ? (*common->shape)[axis]
                                            : unknown_size(env, name, axis));
  }
  return {dtype, std::move(shape)};
}

// A branch was checked when it was written. With what a loop around it has learned since, it may
// well be invalid for an iteration that does not take it.
std::vector<PartialType> infer_branches(Draft& draft, const Draft::Statement& statement,
                                        ShapeEnv& env) {
  std::vector<ShapeEnv> ends;
  for (int i = 0; i < count_of(statement.bodies); ++i) {
    expect_ports(draft, statement, i, 0, count_of(statement.node.outputs));
    ends.push_back(infer_body(draft, statement.bodies[i], env, Faults::kLeave));
  }
  const int outer_symbols = symbol_count(env);
  std::vector<PartialType> results;
  for (const ValueId output : statement.node.outputs) {
    const auto of_body = [&](int body) { return output_of(draft, body, count_of(results)); };
    results.push_back(merge(map_to_vector(statement.bodies, of_body), ends,
                            draft.values[output].name, outer_symbols, env));
  }
  return results;
}

// Starts from the guess that an iteration keeps every size of the carried values, and gives up
// those that it does not, until the rest are kept. Those then hold in every iteration, by
// induction.
class LoopEstimator {
 public:
  LoopEstimator(Draft& draft, const Draft::Statement& statement, ShapeEnv& env)
      : draft_(draft), statement_(statement), env_(env), outer_symbols_(symbol_count(env)) {
    const std::vector<ValueId>& operands = statement.node.inputs;
    int end = count_of(operands);
    if (statement.node.op->name() == "Loop") {
      first_input_ = 2;
      first_output_ = 1;
    } else if (statement.node.op->name() == "Scan") {
      const int64_t scanned = std::get<int64_t>(statement.node.attributes.at("num_scan_inputs"));
      if (scanned < 1 || scanned > end) invalid("has a wrong num_scan_inputs");
      end -= static_cast<int>(scanned);
    }
    for (int i = first_input_; i < end; ++i) {
      const PartialType& initial = draft.values[operands[i]].type;
      Carried& carried = carried_.emplace_back(Carried{{initial.dtype, initial.shape}});
      if (initial.shape) carried.changes.resize(initial.shape->size());
      if (draft.depth(statement.scope) >= kDeepestSteadyLoop) carried.changes.flip();
    }
    if (statement.node.outputs.size() < carried_.size()) invalid("needs an output for each state");
    const int inputs = std::max(count_of(operands), first_input_);
    expect_ports(draft, statement, 0, inputs, first_output_ + count_of(statement.node.outputs));
    if (statement.bodies.size() > 1) expect_ports(draft, statement, 1, count_of(carried_), 1);
  }

  std::vector<PartialType> results(Faults faults) {
    while (widen(iterate(statement_.bodies[0], faults))) {
    }
    if (statement_.bodies.size() > 1) iterate(statement_.bodies[1], faults);
    std::vector<PartialType> results;
    for (const ValueId output : statement_.node.outputs) {
      const int position = count_of(results);
      const std::string& name = draft_.values[output].name;
      results.push_back(position < count_of(carried_) ? carried_[position].type(name, env_)
                                                      : stack(position, name));
    }
    return results;
  }

 private:
  struct Carried {
    PartialType initial;
    std::vector<bool> changes;  // for each axis

    PartialType type(const std::string& name, ShapeEnv& env) const {
      PartialType result = initial;
      for (int axis = 0; axis < count_of(changes); ++axis) {
        if (changes[axis]) (*result.shape)[axis] = unknown_size(env, name, axis);
      }
      return result;
    }

    // Returns whether anything was given up.
    bool widen(const PartialType& next, const ShapeEnv& end) {
      if (initial.dtype && next.dtype && next.dtype != initial.dtype) {
        *this = {};
        return true;
      }
      if (!initial.shape) return false;
      const std::vector<bool> before = changes;
      const bool keeps_rank = next.shape && next.shape->size() == changes.size();
      for (int axis = 0; axis < count_of(changes); ++axis) {
        changes[axis] =
            changes[axis] || !keeps_rank ||
            !end.facts().proves(sym::equal((*initial.shape)[axis], (*next.shape)[axis]));
      }
      if (keeps_rank || changes != before) return changes != before;
      *this = {{initial.dtype}};
      return true;
    }
  };

  [[noreturn]] void invalid(std::string_view problem) const {
    fail<ModelError>("node {} {}", statement_.node.origin, problem);
  }

  // The axis that a Scan steps along. Any other loop's is the first.
  std::optional<int> scan_axis(const std::string& attribute, int position, int rank) const {
    const auto found = statement_.node.attributes.find(attribute);
    if (found == statement_.node.attributes.end())
      return rank > 0 ? std::optional(0) : std::nullopt;
    const auto& axes = std::get<Integers>(found->second);
    if (position >= count_of(axes) || axes[position] < -rank || axes[position] >= rank) return {};
    return static_cast<int>((axes[position] + rank) % rank);
  }

  PartialType parameter(const Draft::Port& port, int position, ShapeEnv& env) const {
    if (position < first_input_) {
      const bool is_vector = port.declared.shape && port.declared.shape->size() == 1;
      return {position == 0 ? DType::kInt64 : DType::kBool, Shape(is_vector ? 1 : 0, 1)};
    }
    const int sequence = position - first_input_ - count_of(carried_);
    if (sequence < 0) {
      return carried_[position - first_input_].type(draft_.values[port.value].name, env);
    }
    const PartialType& whole = draft_.values[statement_.node.inputs[position]].type;
    Shape shape = whole.shape.value_or(Shape{});
    const std::optional<int> axis = scan_axis("scan_input_axes", sequence, count_of(shape));
    if (!axis) return {whole.dtype};
    shape.erase(shape.begin() + *axis);
    return {whole.dtype, shape};
  }

  ShapeEnv iterate(int body, Faults faults) {
    ShapeEnv env = env_;
    const std::vector<Draft::Port>& inputs = draft_.scopes[body].inputs;
    for (int i = 0; i < count_of(inputs); ++i) {
      set_type(draft_.values[inputs[i].value], parameter(inputs[i], i, env), env);
    }
    for (const int statement : draft_.scopes[body].statements) {
      const bool has_bodies = !draft_.statements[statement].bodies.empty();
      infer_statement(draft_, statement, env, has_bodies ? Faults::kLeave : faults);
    }
    return env;
  }

  bool widen(const ShapeEnv& end) {
    bool has_widened = false;
    for (int i = 0; i < count_of(carried_); ++i) {
      const PartialType& next = output_of(draft_, statement_.bodies[0], first_output_ + i);
      has_widened = carried_[i].widen(next, end) || has_widened;
    }
    return has_widened;
  }

  PartialType stack(int position, const std::string& name) const {
    const PartialType& entry = output_of(draft_, statement_.bodies[0], first_output_ + position);
    if (!entry.shape) return {entry.dtype};
    Shape shape = *entry.shape;
    const std::optional<int> along =
        scan_axis("scan_output_axes", position - count_of(carried_), count_of(shape) + 1);
    if (!along) return {entry.dtype};
    shape.insert(shape.begin() + *along, 0);
    for (int axis = 0; axis < count_of(shape); ++axis) {
      if (axis != *along && is_outer(shape[axis], outer_symbols_)) continue;
      shape[axis] = unknown_size(env_, name, axis);
    }
    return {entry.dtype, shape};
  }

  Draft& draft_;
  const Draft::Statement& statement_;
  ShapeEnv& env_;
  int outer_symbols_;
  // Where the carried values begin among the body's inputs and outputs.
  int first_input_ = 0;
  int first_output_ = 0;
  std::vector<Carried> carried_;
};

// Only dtypes are followed through a sequence, and nothing through an optional or a body.
// As in compiling, the tensors that are put in decide the dtype, whatever SequenceEmpty declares.
PartialType infer_container_call(const Draft& draft, const graph::Node& node) {
  const std::string& op = node.op->name();
  if (op.starts_with("Optional") || op == "SequenceMap" || op == "SequenceEmpty") return {};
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
  if (statement.node.op->selector()) return infer_branches(draft, statement, env);
  return LoopEstimator(draft, statement, env).results(faults);
}

}  // namespace

void infer_statement(Draft& draft, int statement, ShapeEnv& env, Faults faults) {
  const std::vector<ValueId>& outputs = draft.statements[statement].node.outputs;
  std::vector<PartialType> results;
  try {
    results = infer_results(draft, draft.statements[statement], env, faults);
  } catch (const InternalError&) {
    throw;
  } catch (const Error&) {
    if (faults == Faults::kRefuse) throw;
    results.resize(outputs.size());
  }
  for (int i = 0; i < count_of(outputs); ++i) {
    if (outputs[i] == graph::kAbsent) continue;
    Draft::Value& output = draft.values[outputs[i]];
    // No dtype depends on a size, so one that was known under other sizes still holds.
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
