#include "specialize/select_branches.h"

#include <algorithm>

#include "base/ranges.h"
#include "graph/expansion.h"

namespace frit::specialize {

using graph::kAbsent;
using graph::Node;
using graph::ValueId;

std::optional<int> select_branch(graph::Builder& builder, const Node& node) {
  graph::Expansion call(builder, node);
  check_dtypes_and_values(call);
  const graph::Handle selector = node.op->selector()(call);
  const std::optional<sym::Expr> choice = graph::decided_by_inputs(selector);
  if (!choice) return std::nullopt;

  sym::ShapeEnv& env = builder.env();
  if (env.is_general() && !env.facts().simplify(*choice).constant()) return std::nullopt;
  if (selector.dtype() != DType::kBool) return env.pin(*choice);
  return env.insist(sym::is_positive(env.facts().simplify(*choice))) ? 1 : 0;
}

Worklist::Worklist(const graph::Graph& source)
    : values_(source.values),
      pending_(source.nodes.rbegin(), source.nodes.rend()),
      outputs_(source.outputs) {}

std::optional<Node> Worklist::next() {
  if (pending_.empty()) return std::nullopt;
  Node node = std::move(pending_.back());
  pending_.pop_back();
  for (ValueId& input : node.inputs) input = resolve(input);
  return node;
}

void Worklist::inline_body(const Node& node, int body) {
  const graph::Graph& chosen = *node.bodies[body].graph;
  const int shift = count_of(values_);
  const auto move_in = [shift](ValueId& id) { id = id == kAbsent ? id : id + shift; };
  values_.insert(values_.end(), chosen.values.begin(), chosen.values.end());
  for (auto inner = chosen.nodes.rbegin(); inner != chosen.nodes.rend(); ++inner) {
    Node& spliced = pending_.emplace_back(*inner);
    std::ranges::for_each(spliced.inputs, move_in);
    std::ranges::for_each(spliced.outputs, move_in);
  }
  for (int i = 0; i < count_of(chosen.inputs); ++i) {
    aliases_[chosen.inputs[i].value + shift] = node.captures(body)[i];
  }
  for (int i = 0; i < count_of(chosen.outputs); ++i) {
    aliases_[node.outputs[i]] = chosen.outputs[i].value + shift;
  }
}

std::vector<graph::Port> Worklist::outputs() const {
  std::vector<graph::Port> ports = outputs_;
  for (graph::Port& port : ports) port.value = resolve(port.value);
  return ports;
}

ValueId Worklist::resolve(ValueId id) const {
  while (aliases_.contains(id)) id = aliases_.at(id);
  return id;
}

}  // namespace frit::specialize
