// One use of an operator, as its definition sees it.
#pragma once

#include <string_view>

#include "graph/graph.h"
#include "sym/shape_env.h"

namespace frit::graph {

/// The operands' types and the attributes. Operands are counted as in the definition.
class Call {
 public:
  Call(const Graph& graph, const Node& node) : graph_(&graph), node_(&node) {}

  int operand_count() const { return static_cast<int>(node_->operands().size()); }
  bool has(int operand) const;
  /// Do not keep the reference: adding to the graph moves its values.
  const Value& value(int operand) const { return (*graph_)[node_->inputs[operand]]; }
  DType dtype(int operand) const { return value(operand).type.dtype; }
  Shape shape(int operand) const { return value(operand).type.shape; }
  int rank(int operand) const { return value(operand).rank(); }

  /// The operand's layout, such as "NHWC". Empty if the user has not said.
  std::string_view layout(int operand) const;

  bool has_attribute(std::string_view name) const { return node_->attributes.contains(name); }
  template <typename T>
  const T& attribute(std::string_view name) const {
    return std::get<T>(node_->attributes.find(name)->second);
  }
  int64_t integer(std::string_view name) const { return attribute<int64_t>(name); }
  bool flag(std::string_view name) const { return integer(name) != 0; }
  /// The value of a number attribute, for use in checks. To compute with the attribute, see
  /// `Expansion::number`.
  Scalar number_attribute(std::string_view name) const;

  /// Checks an axis of a tensor of this rank, and gives the axis counted from the front. A negative
  /// `axis` counts from the end.
  int axis(int64_t axis, int rank) const;
  /// Applies `axis` to each of several axes, which must be distinct.
  std::vector<int> axes(const Integers& axes, int rank) const;

  /// Refuses the node. `problem` completes "node 'q' (MatMul) ...".
  [[noreturn]] void invalid(std::string_view problem) const;
  [[noreturn]] void unsupported(std::string_view problem) const;

  const Node& node() const { return *node_; }

 private:
  const Graph* graph_;
  const Node* node_;
};

/// A call whose result is being worked out, and which may ask questions about sizes.
class Inference : public Call {
 public:
  Inference(const Graph& graph, const Node& node, sym::ShapeEnv& env)
      : Call(graph, node), env_(&env) {}

  sym::ShapeEnv& env() const { return *env_; }

  /// The shape that NumPy's broadcasting makes of `a` and `b`.
  Shape broadcast(const Shape& a, const Shape& b) const;

 private:
  sym::ShapeEnv* env_;
};

/// Checks an axis and counts it from the front, as `Call::axis` does. An error names `node`.
int checked_axis(const Node& node, int64_t axis, int rank);

/// Checks the node's operand counts, bodies and attributes against its definition, and fills in
/// defaults.
void conform_to_definition(Node& node);
/// Checks the operands against the definition's rows, and then the attributes' values.
void check_dtypes_and_values(const Call& call, std::string_view target = {});

}  // namespace frit::graph
