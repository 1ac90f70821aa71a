// The graph IR is plain data that can be copied, and serves three stages:
//
//   a source graph      has any operators, and no types
//   an operator graph   has the same operators with types, and each holds its decomposition
//   a primitive graph   has only primitives and host steps, with types
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/ranges.h"
#include "exec/action.h"
#include "exec/attributes.h"
#include "frit/model.h"
#include "sym/contract.h"

namespace frit::graph {

using exec::Attribute;
using exec::Attributes;
using exec::Integers;
using exec::Reals;
using exec::Shape;
using exec::Texts;
using sym::Expr;

class OpDef;
struct Graph;

using ValueId = int;
/// Stands in the place of an optional input or output that is left out.
inline constexpr ValueId kAbsent = -1;

/// The highest rank of a value, which is NumPy's limit too. The limit also holds for the values
/// inside an operator's decomposition.
inline constexpr int kMaxRank = 64;

struct Type {
  DType dtype = DType::kFloat32;
  Shape shape;

  friend bool operator==(const Type&, const Type&) = default;
};

/// How much of a value's type is known before the value is computed. Unless the whole type is
/// known, the value is *dynamically typed*: only a function that is compiled for the value's actual
/// type can read the value.
enum class Typing : uint8_t {
  kFull,
  kPartial,  // some sizes are index symbols, each of which stands for a count that data decides
  kNone,
};

struct Value {
  std::string name;
  Type type;
  /// The axes from outermost to innermost in memory. Empty means row-major.
  std::vector<int> layout;
  /// A value with `constant` or `contents` is known at compile time, and has no producer.
  /// `contents` holds the elements of a small integer or bool tensor that depends on sizes alone.
  ConstantPtr constant;
  std::optional<std::vector<Expr>> contents;
  Typing typing = Typing::kFull;
  /// The strides of an input or an output that lies in the caller's memory and is not row-major.
  std::optional<std::vector<Expr>> given_strides;
  /// Whether the value has to be in memory, row-major, whatever could fuse.
  bool is_stored = false;

  bool is_known() const { return constant || contents; }
  bool is_dynamically_typed() const { return typing != Typing::kFull; }
  int rank() const { return static_cast<int>(type.shape.size()); }
  /// `layout`, spelled out even when it is row-major.
  std::vector<int> axis_order() const;
  std::vector<Expr> strides() const;
};

/// A graph that a node runs. The graph refers to nothing outside itself: the outer values that the
/// body *captures* are the graph's last inputs.
struct Body {
  std::shared_ptr<const Graph> graph;
  int capture_count = 0;
  /// In a host step, the value of each of the graph's parameters that is an argument.
  Shape sizes;
};

struct Node {
  const OpDef* op = nullptr;
  /// The operands, then the captures of each body in turn, and then the values of `numbers`.
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  Attributes attributes;
  /// Names the model's node that this node stands for, in whole or in part: "'/encoder/Add' (Add)".
  std::string origin;
  std::vector<Body> bodies;
  /// What a host step does. No other node has an action.
  std::optional<exec::Action> action;
  /// What the user says that the axes of each operand mean, such as "NHWC". The list may have fewer
  /// entries than there are operands.
  std::vector<std::string> axis_names;
  /// In a single call: the attributes whose values come at launch, each as a scalar.
  std::vector<std::string> numbers;
  /// Whether the node is a single call, whose sizes are unknown only to the compiler.
  bool has_known_sizes = false;
  /// In an operator graph: the nodes that compute this node's results, in order. Those nodes may
  /// have decompositions too. A result that no inner node computes, such as a constant, is kAbsent.
  std::vector<Node> decomposition;

  std::span<const ValueId> operands() const;
  std::span<const ValueId> captures(int body) const;
};

/// An input or output of the graph.
struct Port {
  TensorInfo declared;
  ValueId value = kAbsent;
  /// Whether an input of a source graph has its value's type, whatever is declared.
  bool is_typed = false;
  /// Whether an output of a body is a part of a packed sequence, which may grow in place.
  bool holds_sequence = false;
};

struct Graph {
  std::vector<Value> values;
  /// Each node comes after the nodes that produce its inputs.
  std::vector<Node> nodes;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  /// In the body of a host step: the size symbols, by id, in which the inputs' types are written.
  std::vector<sym::Source> parameters;
  /// Whether the graph is the continuation of a general variant, and so has only general variants
  /// itself.
  bool is_general = false;

  ValueId add(Value value);
  const Value& operator[](ValueId id) const { return values[id]; }
  Value& operator[](ValueId id) { return values[id]; }
};

/// Makes a value of which only the type is known, or nothing if `type` is empty. An index symbol in
/// the shape stands for a count that data decides.
Value value_of_type(const std::optional<Type>& type);

/// The sizes as numbers, if every size is known.
std::optional<Integers> static_sizes(const Shape& shape);
Shape to_shape(const Integers& sizes);

/// Whether any attribute holds a size that is not a number.
bool has_symbols(const Attributes& attributes);

/// The node that computes the value, or null. The results of the graph's nodes must be numbered in
/// order, as they are in a builder's graph.
const Node* find_producer(const Graph& graph, ValueId id);

/// Calls `visit` on each constant of a source graph: in its values, its attributes and its bodies.
void for_each_constant(const Graph& graph, const std::function<void(const ConstantPtr&)>& visit);

/// Drops the nodes that no output depends on.
void remove_dead_nodes(Graph& graph);

/// Gives the declaration of each port of a graph or of a draft.
template <typename Ports>
std::vector<TensorInfo> declarations(const Ports& ports) {
  return map_to_vector(ports, [](const auto& port) { return port.declared; });
}

/// Calls `visit` on each node that has no decomposition, in order. The nodes may be const or not.
template <typename Nodes, typename Visit>
void for_each_leaf(Nodes& nodes, const Visit& visit) {
  for (auto& node : nodes) {
    node.decomposition.empty() ? visit(node) : for_each_leaf(node.decomposition, visit);
  }
}

}  // namespace frit::graph
