// Builds a typed graph of primitives. Each call is checked, decomposed and typed at once, and one
// that can be worked out from sizes and small constants leaves no node.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "graph/call.h"
#include "graph/op_def.h"

namespace frit::graph {

class Builder;

/// A value in the graph being built.
struct Handle {
  Builder* builder = nullptr;
  ValueId id = kAbsent;

  DType dtype() const;
  Shape shape() const;
  int rank() const;
  /// A scalar constant of this value's dtype.
  Handle like(double number) const;
};

class Builder {
 public:
  Builder(const Registry& registry, sym::ShapeEnv& env) : registry_(&registry), env_(&env) {}
  // Handles point to their builder.
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;

  Handle input(const TensorInfo& declared, Shape shape);
  Handle constant(ConstantPtr constant);
  Handle scalar(Scalar value);
  /// A small integer or bool tensor whose elements depend on sizes alone.
  Handle known(DType dtype, const Integers& shape, std::vector<Expr> contents);

  /// Names the model's node that the calls from now on are part of.
  void set_origin(const std::string& origin);
  /// Gives at least the results that `node.outputs` asks for. The ids there are not used.
  std::vector<Handle> call(Node node);
  Handle call(std::string_view op, const std::vector<Handle>& inputs, Attributes attributes = {});

  void output(const TensorInfo& declared, Handle value);

  /// Gives up the graph, with each shape simplified by all that is known by now.
  Graph finish();

  const Graph& graph() const { return graph_; }
  sym::ShapeEnv& env() const { return *env_; }

 private:
  Node make_node(std::string_view op, const std::vector<Handle>& inputs, Attributes attributes);
  Handle add(Value value);
  Handle add_primitive(Node node);
  void simplify(Value& value) const;

  const Registry* registry_;
  sym::ShapeEnv* env_;
  Graph graph_;
  std::string origin_;
};

/// A call that is being decomposed.
class Expansion : public Inference {
 public:
  Expansion(Builder& builder, const Node& node)
      : Inference(builder.graph(), node, builder.env()), builder_(&builder) {}

  Builder& builder() const { return *builder_; }
  Handle input(int operand) const { return {builder_, node().inputs[operand]}; }
  int output_count() const { return static_cast<int>(node().outputs.size()); }
  bool wants_output(int output) const;

  /// The elements of an operand that gives sizes, and of one that gives axes. Throws
  /// UnsupportedError if they depend on data.
  std::vector<Expr> contents(int operand) const;
  Integers integers(int operand) const;

 private:
  Builder* builder_;
};

/// Calls an operator in the graph of its first operand.
Handle call(std::string_view op, const std::vector<Handle>& inputs, Attributes attributes = {});

inline Handle operator+(Handle a, Handle b) { return call("Add", {a, b}); }
inline Handle operator-(Handle a, Handle b) { return call("Sub", {a, b}); }
inline Handle operator*(Handle a, Handle b) { return call("Mul", {a, b}); }
inline Handle operator/(Handle a, Handle b) { return call("Div", {a, b}); }

}  // namespace frit::graph
