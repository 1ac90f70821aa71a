#include "graph/draft.h"

#include <algorithm>
#include <unordered_map>

#include "base/fail.h"
#include "base/ranges.h"
#include "graph/fold.h"

namespace frit::graph {
namespace {

// Makes the graph of one scope. Each value that the scope reads from outside becomes one more
// input.
class ScopeCloser {
 public:
  ScopeCloser(const Draft& draft, const OpDef& after) : draft_(draft), after_(after) {}

  Graph close(const Draft::Scope& scope) {
    for (const Draft::Port& input : scope.inputs) {
      graph_.inputs.push_back({input.declared, define(input.value)});
    }
    for (const int statement : scope.statements) add(draft_.statements[statement]);
    for (const Draft::Port& output : scope.outputs) {
      graph_.outputs.push_back({.declared = output.declared,
                                .value = find(output.value),
                                .holds_sequence = output.holds_sequence});
    }
    remove_dead_nodes(graph_);
    return std::move(graph_);
  }

 private:
  ValueId define(ValueId id) {
    if (id == kAbsent) return kAbsent;
    const Draft::Value& drafted = draft_.values[id];
    Value value = drafted.is_constant() ? constant_value(drafted.type.constant) : Value{};
    value.name = drafted.name;
    return ids_[id] = graph_.add(std::move(value));
  }

  ValueId find(ValueId id) {
    if (const auto found = ids_.find(id); found != ids_.end()) return found->second;
    if (id == kAbsent || draft_.values[id].is_constant()) return define(id);
    captures_.push_back(id);
    graph_.inputs.push_back({{.name = draft_.values[id].name}, define(id)});
    return graph_.inputs.back().value;
  }

  // Makes the statement wait by passing one operand through frit.After. The result of frit.After is
  // never a constant, so a constant operand is the last choice.
  void wait(const Draft::Statement& statement, std::vector<ValueId>& operands) {
    const auto cost = [&](ValueId id) {
      return std::pair(id == kAbsent, id != kAbsent && graph_[id].is_known());
    };
    const auto operand = std::ranges::min_element(operands, {}, cost);
    if (operand == operands.end() || *operand == kAbsent) {
      fail<UnsupportedError>("node {} has no operand, so it cannot wait for another node",
                             statement.node.origin);
    }
    Node after{.op = &after_, .inputs = {*operand}, .origin = statement.node.origin};
    for (const int earlier : statement.predecessors) {
      for (const ValueId result : draft_.statements[earlier].node.outputs) {
        if (result != kAbsent) after.inputs.push_back(find(result));
      }
    }
    *operand = graph_.add({.name = graph_[*operand].name});
    after.outputs = {*operand};
    graph_.nodes.push_back(std::move(after));
  }

  void add(const Draft::Statement& statement) {
    Node node = statement.node;
    for (ValueId& input : node.inputs) input = find(input);
    if (!statement.predecessors.empty()) wait(statement, node.inputs);
    for (int i = 0; i < count_of(statement.bodies); ++i) {
      ScopeCloser inner(draft_, after_);
      node.bodies[i].graph =
          std::make_shared<const Graph>(inner.close(draft_.scopes[statement.bodies[i]]));
      node.bodies[i].capture_count = count_of(inner.captures_);
      for (const ValueId capture : inner.captures_) node.inputs.push_back(find(capture));
    }
    for (ValueId& output : node.outputs) output = define(output);
    graph_.nodes.push_back(std::move(node));
  }

  const Draft& draft_;
  const OpDef& after_;
  Graph graph_;
  std::unordered_map<ValueId, ValueId> ids_;  // from the draft's ids to the graph's ids
  std::vector<ValueId> captures_;             // as ids in the draft
};

}  // namespace

ValueId Draft::add(Value value) {
  values.push_back(std::move(value));
  return count_of(values) - 1;
}

ValueId Draft::add_constant(ConstantPtr constant, std::string name) {
  const Integers sizes = constant->shape();
  const DType dtype = constant->dtype();
  return add(Value{
      .name = std::move(name),
      .type = {.dtype = dtype, .shape = to_shape(sizes), .constant = std::move(constant)},
      .shape = std::vector<Dimension>(sizes.begin(), sizes.end()),
  });
}

int Draft::add(Statement statement) {
  const int id = count_of(statements);
  statement.node.bodies.resize(statement.bodies.size());
  for (const ValueId output : statement.node.outputs) {
    if (output != kAbsent) values[output].producer = id;
  }
  scopes[statement.scope].statements.push_back(id);
  statements.push_back(std::move(statement));
  return id;
}

int Draft::add_scope(int parent) {
  scopes.push_back({.parent = parent});
  return count_of(scopes) - 1;
}

bool Draft::encloses(int outer, int inner) const {
  while (inner != kNone && inner != outer) inner = scopes[inner].parent;
  return inner != kNone;
}

int Draft::depth(int scope) const {
  return scope == kOutermost ? 0 : 1 + depth(scopes[scope].parent);
}

BodyPorts ports_of(const Draft::Scope& body) {
  return {declarations(body.inputs), count_of(body.outputs)};
}

Graph to_source(const Draft& draft, const Registry& registry) {
  return ScopeCloser(draft, *registry.find("frit.After")).close(draft.scopes[Draft::kOutermost]);
}

}  // namespace frit::graph
