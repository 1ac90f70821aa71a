// Builds an operator graph. Each call is checked, decomposed and typed at once, and a call that can
// be worked out from sizes and small constants leaves no node.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "graph/formulas.h"
#include "graph/partial_type.h"
#include "graph/registry.h"

namespace frit::graph {

class Builder;

/// A value in the graph being built.
struct Handle {
  Builder* builder = nullptr;
  ValueId id = kAbsent;

  /// Do not keep the reference: adding to the graph moves its values.
  const Value& value() const;
  DType dtype() const { return value().type.dtype; }
  Shape shape() const;
  int rank() const { return value().rank(); }
  /// A scalar constant of this value's dtype.
  Handle like(double number) const;
};

/// What a body's results are in any call that succeeds, as far as that can be told.
struct BodyTypes {
  std::vector<PartialType> results;
  /// The sources of the symbols in the results' types. The body's parameters come first.
  std::vector<sym::Source> sources;
};

class Builder {
 public:
  struct Setting {
    Formulas::Inputs inputs;
    /// Infers a body's result types. Only a graph with branches or loops needs this function.
    std::function<BodyTypes(const Graph&)> infer_body;
    /// The values of a graph that is being rewritten, which calls may then read.
    std::vector<Value> values;
    /// The target whose rows count, as `Device::target` names it. Empty if that is not known yet.
    std::string_view target;
  };

  Builder(const Registry& registry, sym::ShapeEnv& env, Setting setting = {});
  // Handles point to their builder.
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;

  Handle input(const TensorInfo& declared, Shape shape, std::optional<Shape> strides = {});
  Handle constant(ConstantPtr constant);
  Handle scalar(Scalar value);
  /// A small integer or bool tensor whose elements depend on sizes alone.
  Handle known(DType dtype, const Integers& shape, std::vector<Expr> contents);

  /// Names the model's node that the calls from now on are part of.
  void set_origin(const std::string& origin);
  /// Gives at least the results that `node.outputs` asks for. The ids in `node.outputs` are not
  /// used.
  std::vector<Handle> call(Node node);
  Handle call(std::string_view op, const std::vector<Handle>& inputs, Attributes attributes = {});
  /// Adds a node that has an action. `results` describes the node's one or more results.
  std::vector<Handle> add_host_step(Node node, std::vector<Value> results);

  /// A dynamically typed value may be an output only once.
  void output(const TensorInfo& declared, Handle value, std::optional<Shape> strides = {});

  /// Gives up the graph, with each shape simplified by all that is known by now.
  Graph finish();
  /// Gives up the nodes so far, as whole operators, and keeps the values.
  std::vector<Node> take_nodes();
  /// Gives up the values as they are.
  std::vector<Value> take_values() { return std::move(graph_.values); }

  /// While a graph is being built, its nodes are the primitives and the host steps alone.
  const Graph& graph() const { return graph_; }
  const Registry& registry() const { return *registry_; }
  sym::ShapeEnv& env() const { return *env_; }
  std::string_view target() const { return target_; }
  Formulas& formulas() { return formulas_; }
  BodyTypes infer_body(const Graph& body) const { return infer_body_(body); }

 private:
  /// A call, and the range of the graph's nodes that the call has become.
  struct Decomposed {
    Node node;
    int begin = 0;
    int end = 0;
  };

  std::vector<Handle> decompose(Node node);
  Node make_node(std::string_view op, const std::vector<Handle>& inputs, Attributes attributes);
  std::vector<ValueId> results_of_runs(const Node& node);
  Handle add(Value value);
  Handle add_primitive(Node node);
  Handle copy(Handle value);
  Handle in_memory(Handle value);
  void simplify(Value& value) const;

  const Registry* registry_;
  sym::ShapeEnv* env_;
  Graph graph_;
  std::unordered_set<ValueId> ports_;  // the values that are inputs or outputs
  Formulas formulas_;
  std::function<BodyTypes(const Graph&)> infer_body_;
  std::string_view target_;
  std::vector<Decomposed> decomposed_;  // each call comes after the calls inside it
  std::string origin_;
};

/// Calls an operator in the graph of its first operand.
Handle call(std::string_view op, const std::vector<Handle>& inputs, Attributes attributes = {});

inline Handle operator+(Handle a, Handle b) { return call("Add", {a, b}); }
inline Handle operator-(Handle a, Handle b) { return call("Sub", {a, b}); }
inline Handle operator*(Handle a, Handle b) { return call("Mul", {a, b}); }
inline Handle operator/(Handle a, Handle b) { return call("Div", {a, b}); }

}  // namespace frit::graph
