// The graph IR. It is plain data that can be copied. A model's source graph has any operators and
// no types. Specialising it for a variant gives a graph of primitives in which all values are
// typed.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "frit/model.h"
#include "graph/attributes.h"

namespace frit::graph {

class OpDef;

using ValueId = int;
/// In the place of an optional input or output that is left out.
inline constexpr ValueId kAbsent = -1;

struct Type {
  DType dtype = DType::kFloat32;
  Shape shape;
};

struct Value {
  std::string name;
  Type type;
  /// The axes from outermost to innermost in memory. Empty means row-major.
  std::vector<int> layout;
  /// A value with either of these is known while compiling, and no node produces it. `contents`
  /// holds the elements of a small integer or bool tensor that depends on sizes alone.
  ConstantPtr constant;
  std::optional<std::vector<Expr>> contents;

  int rank() const { return static_cast<int>(type.shape.size()); }
  /// `layout`, spelled out even when it is row-major.
  std::vector<int> axis_order() const;
  std::vector<Expr> strides() const;
};

struct Node {
  const OpDef* op = nullptr;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  Attributes attributes;
  /// The node of the model that this is, or is part of: "'/encoder/Add' (Add)".
  std::string origin;
};

/// An input or output of the graph.
struct Port {
  TensorInfo declared;
  ValueId value = kAbsent;
};

struct Graph {
  std::vector<Value> values;
  /// Each comes after the nodes that produce its inputs.
  std::vector<Node> nodes;
  std::vector<Port> inputs;
  std::vector<Port> outputs;

  ValueId add(Value value);
  const Value& operator[](ValueId id) const { return values[id]; }
  Value& operator[](ValueId id) { return values[id]; }
  bool is_output(ValueId id) const;
};

/// The sizes as numbers, if all are known.
std::optional<Integers> static_sizes(const Shape& shape);
Shape to_shape(const Integers& sizes);

/// Drops the nodes that no output depends on.
void remove_dead_nodes(Graph& graph);

}  // namespace frit::graph
