// The state behind frit::Graph: a draft that grows, with the types of its values.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "builder/infer_statement.h"
#include "builder/literals.h"
#include "frit/graph.h"
#include "graph/draft.h"
#include "sym/shape_env.h"

namespace frit::builder {

/// The statement's name. A random node that its file does not name gets its result's name instead,
/// and derives its random keys from that name.
std::string random_key_name(const graph::Draft& draft, const graph::Draft::Statement& statement);

class GraphState : public std::enable_shared_from_this<GraphState> {
 public:
  using Body = std::function<std::vector<Operand>(const std::vector<Value>&)>;

  GraphState() = default;
  /// Adopts what a file holds.
  explicit GraphState(graph::Draft draft, Faults faults = Faults::kLeave);

  // Conversions between the public handles and the draft.

  static GraphState& of(const Graph& graph) { return *graph.state_; }
  static GraphState& of(const Value& value) { return *value.state_; }
  /// The state of the first `Value` among the operands. `user` opens the error if no operand is a
  /// `Value`.
  static GraphState& of(const std::vector<Operand>& operands, std::string_view user);
  Graph graph() { return Graph(shared_from_this()); }
  Node node(int statement) { return {shared_from_this(), statement}; }
  Value value(graph::ValueId id) { return value(id, draft_.values[id].type.layout); }
  Value value(graph::ValueId id, std::string layout) {
    return {shared_from_this(), id, std::move(layout)};
  }
  std::vector<Value> results(int statement);

  /// Whatever a failed call added stays in the draft, so that no id is used twice, but belongs to
  /// no scope.
  const graph::Draft& draft() const { return draft_; }

  // Each of the methods below either succeeds or changes nothing.

  Value input(TensorInfo declared);
  Value constant(const Tensor& tensor);
  std::vector<Value> call(std::string_view op, const std::vector<Operand>& operands,
                          const Attributes& attributes, const NodeOptions& options);
  void output(const std::string& name, const Operand& operand);
  void set_tag(int statement, const std::string& name, AttributeValue value);
  void run_after(int statement, const Node& earlier);

  // Defined in control_flow.cpp.
  std::vector<Value> cond(const Value& condition, const Branch& then, const Branch& otherwise);
  std::vector<Value> case_of(const Value& index, const std::vector<Branch>& branches);
  std::vector<Value> while_loop(const Body& test, const Body& body,
                                const std::vector<Operand>& values);

 private:
  /// A body whose outputs are checked, but not yet recorded.
  struct Traced {
    int scope = 0;
    std::vector<Operand> results;
  };
  /// A statement's tags and predecessors, as they were before a body changed the statement.
  struct Amendment {
    int statement = 0;
    Attributes tags;
    std::vector<int> predecessors;
  };

  void expect_idle() const;
  void expect_new_port(const std::string& name, std::string_view role) const;
  graph::ValueId checked_id(const Value& value, std::string_view user) const;
  Given describe(const Operand& operand) const;
  /// The operand's id in the draft. A tensor or a number becomes a constant. A number gets `dtype`.
  graph::ValueId to_id(const Operand& operand, std::optional<DType> dtype, std::string_view user);
  /// Makes a scalar a vector of one element, and leaves anything else alone.
  graph::ValueId as_vector(graph::ValueId id);
  std::string take_name(const std::string& wanted);
  void declare(graph::Draft::Port& input);
  std::vector<Value> add_statement(graph::Draft::Statement statement, int results);
  graph::Draft::Statement& amend(int statement);
  std::vector<Value> atomically(const std::function<std::vector<Value>()>& change);

  // Defined in control_flow.cpp.
  Value truth(const Value& condition);
  Traced trace(const std::vector<graph::ValueId>& carried, const Body& body, std::string_view user);
  void label(Value& result, const std::string& layout);
  void add_output(int body, graph::ValueId id);
  std::vector<Value> branch(std::string_view op, const Value& selector,
                            const std::vector<Traced>& bodies, std::string_view user);

  graph::Draft draft_;
  /// The scope that new statements go in. `env_` holds what is known in that scope.
  int scope_ = graph::Draft::kOutermost;
  sym::ShapeEnv env_{{.is_general = true}};
  std::map<std::string, sym::Expr> named_sizes_;
  std::set<std::string> statement_names_;
  /// For each name, a number below which every suffix is taken.
  std::map<std::string, int> suffixes_;
  std::vector<Amendment> amendments_;
  /// Inference may run a user's own operator, which must not add to the graph that is calling the
  /// operator.
  bool is_inferring_ = false;
};

}  // namespace frit::builder
