// Building a graph in code. frit/ops.h has a typed function for each operator.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "frit/model.h"
#include "frit/operators.h"

namespace frit {

namespace builder {
class GraphState;
}

class Graph;
class Node;

/// A value of a graph. A `Value` is a cheap handle, and keeps its graph alive.
class FRIT_API Value {
 public:
  Graph graph() const;
  /// The node that computes this value. Empty for an input or a constant.
  std::optional<Node> node() const;

  /// The inferred dtype. Empty only downstream of an input of unknown rank, or of branches whose
  /// results differ in rank.
  std::optional<DType> dtype() const;
  /// The inferred shape. A size is a number or a formula, such as "2*batch". Empty if even the rank
  /// is unknown.
  std::optional<std::vector<Dimension>> shape() const;

  /// What the value's axes mean, as a capital letter for each axis, such as "NHWC". Empty if no
  /// layout has been stated.
  const std::string& layout() const { return layout_; }
  /// The same value, as an operand that has this layout. No element moves.
  Value with_layout(std::string layout) const;

 private:
  friend class builder::GraphState;
  Value(std::shared_ptr<builder::GraphState> state, int id, std::string layout)
      : state_(std::move(state)), id_(id), layout_(std::move(layout)) {}

  std::shared_ptr<builder::GraphState> state_;
  int id_;
  std::string layout_;
};

/// A node of a graph. A `Node` is a handle, like `Value`.
class FRIT_API Node {
 public:
  /// The node's name, which is unique in its graph.
  std::string name() const;
  /// The operator's full name.
  std::string op() const;
  Attributes attributes() const;
  /// The node's operands, each with the layout that it was passed with. An operand that was left
  /// out is empty.
  std::vector<std::optional<Value>> operands() const;
  std::vector<Value> results() const;

  /// The user's own attributes. Frit stores tags, and gives them no meaning.
  Attributes tags() const;
  void set_tag(const std::string& name, AttributeValue value) const;

  /// Makes this node wait for `earlier`, which must have been added before this node. `earlier`
  /// then runs whenever this node runs.
  void run_after(const Node& earlier) const;
  std::vector<Node> predecessors() const;

 private:
  friend class builder::GraphState;
  Node(std::shared_ptr<builder::GraphState> state, int id) : state_(std::move(state)), id_(id) {}

  std::shared_ptr<builder::GraphState> state_;
  int id_;
};

/// What an operator is given: a value, a tensor, a number, or nothing for an optional input. A
/// number takes the dtype of the operands beside it.
class Operand {
 public:
  using Content = std::variant<std::monostate, Value, Tensor, bool, int64_t, double>;

  Operand() = default;
  Operand(std::nullopt_t /*nothing*/) {}
  Operand(Value value) : content_(std::move(value)) {}
  Operand(Tensor tensor) : content_(std::move(tensor)) {}
  template <std::same_as<bool> Bool>
  Operand(Bool truth) : content_(truth) {}
  template <std::signed_integral Integer>
  Operand(Integer number) : content_(int64_t{number}) {}
  template <std::floating_point Real>
  Operand(Real number) : content_(static_cast<double>(number)) {}

  const Content& content() const { return content_; }

 private:
  Content content_;
};

/// An int64 vector that owns its memory, for an operand that gives sizes or axes.
FRIT_API Tensor integers(const std::vector<int64_t>& elements);

struct NodeOptions {
  /// The node's name, which by default is the operator's name. A number is added to a name that is
  /// taken.
  std::string name{};
  /// How many results the node gives. The default is the operator's required results, or all its
  /// results if none is required. A Split gives one result for each part.
  std::optional<int> results{};
};

/// A graph under construction. Copies share one graph, which only one thread may use at a time.
/// Each call checks its arguments and infers its results' types immediately. A call that fails
/// leaves the graph as it was.
class FRIT_API Graph {
 public:
  Graph();

  /// Adds an input. Sizes with the same name are expected to be equal. Without a shape, even the
  /// rank is unknown.
  Value input(const std::string& name, DType dtype, std::optional<std::vector<Dimension>> shape);
  /// Adds a constant, which holds a copy of the tensor's elements.
  Value constant(const Tensor& tensor);
  /// Adds a node of any operator that has no body. Tensors and numbers become constants.
  std::vector<Value> call(std::string_view op, const std::vector<Operand>& operands,
                          const Attributes& attributes = {}, const NodeOptions& options = {});
  void output(const std::string& name, const Operand& value);

  std::vector<TensorInfo> inputs() const;
  std::vector<TensorInfo> outputs() const;
  /// All the nodes, including the nodes inside bodies, in the order in which they were added.
  std::vector<Node> nodes() const;

  /// Writes the graph as standard ONNX wherever ONNX can express it, and otherwise with operators
  /// of the domain "frit".
  void save(const std::filesystem::path& path) const;
  std::vector<std::byte> to_bytes() const;

  friend bool operator==(const Graph&, const Graph&) = default;

 private:
  friend class builder::GraphState;
  explicit Graph(std::shared_ptr<builder::GraphState> state) : state_(std::move(state)) {}

  std::shared_ptr<builder::GraphState> state_;
};

/// Reads an ONNX model as a graph that can be looked at, added to, saved and compiled.
FRIT_API Graph load_graph(const std::filesystem::path& path);
FRIT_API Graph load_graph(std::span<const std::byte> bytes);

/// Compiles the graph for the likely sizes. Later changes to the graph do not affect the model.
FRIT_API Model compile(const Graph& graph, const Options& options = {});

/// As `Graph::call`, in the graph that the operands belong to. At least one operand must be a
/// `Value`.
FRIT_API std::vector<Value> call(std::string_view op, const std::vector<Operand>& operands,
                                 const Attributes& attributes = {},
                                 const NodeOptions& options = {});

// Control flow. Each function that is passed runs once, immediately, to add the nodes of a body.
// The function may use values from outside the body, but the values that it makes exist only inside
// the body.

using Branch = std::function<std::vector<Operand>()>;

/// Adds a two-way branch. A scalar `condition` is true when it is not zero, and any other tensor
/// when it has an element.
FRIT_API std::vector<Value> cond(const Value& condition, const Branch& then,
                                 const Branch& otherwise);
/// Adds a branch that `index` selects. An index that is negative or past the end picks the last
/// branch.
FRIT_API std::vector<Value> case_of(const Value& index, const std::vector<Branch>& branches);
/// Adds a loop that replaces `values` by the body's results for as long as `condition` is true, in
/// the sense of `cond`. The values keep their dtypes and ranks, but their sizes may change. At
/// least one of `values` must be a `Value`.
FRIT_API std::vector<Value> while_loop(
    const std::function<Operand(const std::vector<Value>&)>& condition,
    const std::function<std::vector<Operand>(const std::vector<Value>&)>& body,
    const std::vector<Operand>& values);

// Each of these operators adds a node. At least one operand must be a `Value`.
inline Value operator+(const Operand& a, const Operand& b) { return call("Add", {a, b})[0]; }
inline Value operator-(const Operand& a, const Operand& b) { return call("Sub", {a, b})[0]; }
inline Value operator*(const Operand& a, const Operand& b) { return call("Mul", {a, b})[0]; }
inline Value operator/(const Operand& a, const Operand& b) { return call("Div", {a, b})[0]; }
inline Value operator<(const Operand& a, const Operand& b) { return call("Less", {a, b})[0]; }
inline Value operator>(const Operand& a, const Operand& b) { return call("Greater", {a, b})[0]; }
inline Value operator<=(const Operand& a, const Operand& b) {
  return call("LessOrEqual", {a, b})[0];
}
inline Value operator>=(const Operand& a, const Operand& b) {
  return call("GreaterOrEqual", {a, b})[0];
}
inline Value operator-(const Value& a) { return call("Neg", {a})[0]; }

}  // namespace frit
