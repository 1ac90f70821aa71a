// Each call is built as a graph of its own, by the code that the compiler will run on the call, so
// the builder and the compiler cannot disagree. The call's operands are that graph's inputs, so
// taking sizes from an operand needs no cut.
#include "builder/infer_call.h"

#include <algorithm>
#include <exception>

#include "base/fail.h"
#include "base/ranges.h"
#include "graph/expansion.h"
#include "graph/rows.h"
#include "ops/ops.h"
#include "specialize/specialize.h"
#include "sym/needs_call.h"
#include "sym/substitute.h"
#include "tensor/tensor.h"

namespace frit::builder {
namespace {

using graph::Draft;
using graph::Handle;
using graph::kAbsent;
using graph::Node;
using graph::PartialType;
using graph::Shape;
using graph::ValueId;
using sym::Expr;

// Operators that insist on a rank want at most a batch, channels and three axes of space.
constexpr int kHighestTrialRank = 5;

// What a trial puts in the place of an operand's sizes. An operator may need a size to be a number,
// as Squeeze does, or to suit a stand-in, as Reshape does.
enum class Trial : uint8_t { kOwnSizes, kAnySizes, kOnesForUnknowns };

graph::Builder::Setting setting() {
  return {.infer_body = [](const graph::Graph& body) {
    return specialize::infer_body(ops::registry(), body);
  }};
}

Handle add_operand(graph::Builder& builder, const std::string& name, const PartialType& operand) {
  if (operand.constant) return builder.constant(operand.constant);
  if (operand.contents) {
    return builder.known(*operand.dtype, *graph::static_sizes(*operand.shape), *operand.contents);
  }
  return builder.input({.name = name, .dtype = *operand.dtype},
                       builder.env().facts().simplify(*operand.shape));
}

// The layout that the operands agree on, if the result has their axes.
std::string inherited_layout(const graph::Builder& builder, const Node& node,
                             const graph::Value& result) {
  const auto keeps_axes = [](const Node& part) { return part.op->has(graph::Trait::kKeepsAxes); };
  // A result that was folded leaves no primitives to ask.
  if (!keeps_axes(node) &&
      (result.is_known() || !std::ranges::all_of(builder.graph().nodes, keeps_axes))) {
    return {};
  }
  std::string layout;
  for (const std::string& each : node.axis_names) {
    if (count_of(each) != result.rank()) continue;
    if (!layout.empty() && layout != each) return {};
    layout = each;
  }
  return layout;
}

// The counts that data decides become sizes like any other.
PartialType partial_type_of(Handle result, const std::string& name, sym::Substitution& counts) {
  const graph::Value& value = result.value();
  if (value.typing == graph::Typing::kNone) return {};
  Shape shape = result.shape();
  for (int axis = 0; axis < count_of(shape); ++axis) {
    for (const sym::Symbol symbol : shape[axis].symbols()) {
      if (symbol.kind != sym::Symbol::Kind::kIndex || counts.contains(symbol)) continue;
      counts[symbol] = unknown_size(result.builder->env(), name, axis);
    }
    shape[axis] = sym::substitute(shape[axis], counts);
  }
  return {result.dtype(), std::move(shape), value.constant, value.contents};
}

// Axes must be distinct, steps must not be 0, and a flag is safest off.
PartialType stand_in_for_sizes(const PartialType& operand, const graph::OperandDef& input) {
  if (operand.constant) return operand;
  graph::Integers shape =
      graph::static_sizes(operand.shape.value_or(Shape{1})).value_or(graph::Integers{1});
  if (element_count(shape) > graph::kMaxReadElements) shape = {1};
  const bool counts_up = input.name == "axes" || operand.dtype == DType::kBool;
  std::vector<Scalar> elements(element_count(shape));
  for (int i = 0; i < count_of(elements); ++i) {
    elements[i] = Scalar::from_integer(DType::kInt64, counts_up ? i : 1);
  }
  return {.constant = Constant::of(*operand.dtype, shape, elements)};
}

PartialType stand_in_for_data(const PartialType& operand, int rank, Trial trial,
                              sym::ShapeEnv& env) {
  Shape shape = operand.shape.value_or(Shape(rank));
  for (Expr& size : shape) {
    if (!operand.shape || trial == Trial::kAnySizes) size = unknown_size(env, "", 0);
    if (trial == Trial::kOnesForUnknowns && !size.constant()) size = 1;
  }
  return {operand.dtype, std::move(shape)};
}

class Caller {
 public:
  Caller(const Draft& draft, const Node& node) : draft_(draft), node_(node) {
    for (const ValueId id : node.inputs) {
      operands_.push_back(id == kAbsent ? PartialType{} : draft.values[id].type);
    }
  }

  template <typename Part>
  bool knows(Part PartialType::* part) const {
    return std::ranges::all_of(node_.inputs, [&](ValueId id) {
      return id == kAbsent || (draft_.values[id].type.*part).has_value();
    });
  }

  /// The results' dtypes and shapes. Empty if only the inputs of a run can decide them.
  std::optional<std::vector<PartialType>> exactly(sym::ShapeEnv& env) const {
    try {
      return call(operands_, env);
    } catch (const sym::NeedsCall&) {
      return std::nullopt;
    } catch (const graph::NeedsCut&) {
      return std::nullopt;
    }
  }

  /// No dtype depends on a shape, so any shapes that the operator accepts will tell the dtypes.
  /// If it accepts none, and has called the node unsupported, that refusal stands.
  std::vector<PartialType> dtypes_alone(const sym::ShapeEnv& env) const {
    // Rows may ask for a rank.
    const bool takes_any_rank = node_.op->listed_rows().empty();
    if (takes_any_rank) check_dtypes(env);
    std::exception_ptr refusal;
    for (const Trial trial : {Trial::kOwnSizes, Trial::kAnySizes, Trial::kOnesForUnknowns}) {
      for (int rank = 0; rank <= kHighestTrialRank; ++rank) {
        if (const auto results = try_stand_ins(env, rank, trial, refusal)) {
          return map_to_vector(*results,
                               [](const PartialType& each) { return PartialType{each.dtype}; });
        }
      }
    }
    if (refusal && takes_any_rank) std::rethrow_exception(refusal);
    return std::vector<PartialType>(node_.outputs.size());
  }

 private:
  Node in_builder(graph::Builder& builder, const std::vector<PartialType>& operands) const {
    builder.set_origin(node_.origin);
    Node node = node_;
    for (int i = 0; i < count_of(operands); ++i) {
      ValueId& id = node.inputs[i];
      if (id != kAbsent) id = add_operand(builder, draft_.values[id].name, operands[i]).id;
    }
    return node;
  }

  std::vector<PartialType> call(const std::vector<PartialType>& operands,
                                sym::ShapeEnv& env) const {
    graph::Builder builder(ops::registry(), env, setting());
    const Node node = in_builder(builder, operands);
    std::string layout = graph::match_row(graph::Call(builder.graph(), node));
    const std::vector<Handle> handles = builder.call(node);
    std::vector<PartialType> results(node.outputs.size());
    sym::Substitution counts;
    for (int i = 0; i < count_of(results); ++i) {
      if (node.outputs[i] == kAbsent) continue;
      results[i] = partial_type_of(handles.at(i), draft_.values[node.outputs[i]].name, counts);
    }
    if (results[0].shape) {
      if (layout.empty()) layout = inherited_layout(builder, node, handles[0].value());
      if (layout.size() == results[0].shape->size()) results[0].layout = std::move(layout);
    }
    return results;
  }

  void check_dtypes(sym::ShapeEnv env) const {
    std::vector<PartialType> operands = operands_;
    for (PartialType& operand : operands) operand.shape = operand.shape.value_or(Shape{});
    graph::Builder builder(ops::registry(), env);
    const Node node = in_builder(builder, operands);
    graph::check_dtypes_and_values(graph::Call(builder.graph(), node));
  }

  std::optional<std::vector<PartialType>> try_stand_ins(sym::ShapeEnv env, int rank, Trial trial,
                                                        std::exception_ptr& refusal) const {
    std::vector<PartialType> operands = operands_;
    for (int i = 0; i < count_of(operands); ++i) {
      if (node_.inputs[i] == kAbsent) continue;
      const graph::OperandDef& input = node_.op->input_at(i);
      operands[i] = input.gives_sizes ? stand_in_for_sizes(operands[i], input)
                                      : stand_in_for_data(operands[i], rank, trial, env);
    }
    try {
      return call(operands, env);
    } catch (const InternalError&) {
      throw;
    } catch (const UnsupportedError&) {
      refusal = std::current_exception();
      return std::nullopt;
    } catch (const Error&) {
      return std::nullopt;
    } catch (const graph::NeedsCut&) {
      return std::nullopt;
    }
  }

  const Draft& draft_;
  const Node& node_;
  std::vector<PartialType> operands_;
};

}  // namespace

std::vector<PartialType> infer_call(const Draft& draft, const Node& node, sym::ShapeEnv& env) {
  const Caller caller(draft, node);
  if (caller.knows(&PartialType::shape)) {
    sym::ShapeEnv wiser = env;
    if (std::optional<std::vector<PartialType>> results = caller.exactly(wiser)) {
      env = std::move(wiser);
      return *results;
    }
  }
  // A Cast is how a user states a dtype that cannot be inferred.
  if (node.op->name() == "Cast") return {{std::get<DType>(node.attributes.at("to"))}};
  if (caller.knows(&PartialType::dtype)) return caller.dtypes_alone(env);
  return std::vector<PartialType>(node.outputs.size());
}

Expr unknown_size(sym::ShapeEnv& env, const std::string& value, int axis) {
  return env.new_size(
      {.axis = axis, .tensor = value, .name = fmt::format("{}.shape[{}]", value, axis)},
      std::nullopt);
}

}  // namespace frit::builder
