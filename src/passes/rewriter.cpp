#include "passes/rewriter.h"

#include <algorithm>
#include <iterator>
#include <unordered_map>
#include <unordered_set>

#include "base/fail.h"
#include "base/ranges.h"
#include "passes/constant_values.h"

namespace frit::passes {

using graph::Node;
using graph::ValueId;

namespace {

void renumber(std::vector<Node>& nodes, ValueId from, ValueId to) {
  for (Node& node : nodes) {
    std::ranges::replace(node.inputs, from, to);
    std::ranges::replace(node.outputs, from, to);
    renumber(node.decomposition, from, to);
  }
}

}  // namespace

// Finds all the replacements first, and then puts them in. A replacement computes the very value
// that the old operator did, so no reader and no output has to change.
class Rewriter {
 public:
  Rewriter(graph::Graph& graph, std::span<const Rule> rules, const Context& context)
      : graph_(graph),
        rules_(rules),
        context_(context),
        constants_(graph),
        producers_(graph.values.size()),
        builder_(context.registry, context.env, {.values = std::move(graph.values)}) {}

  void run() {
    note_producers(graph_.nodes);
    find_replacements(graph_.nodes);
    graph_.values = builder_.take_values();
    if (!replacements_.empty() && replace(graph_.nodes)) graph::remove_dead_nodes(graph_);
  }

 private:
  friend class Match;

  // A value's producer is the outermost operator that has it as a result.
  void note_producers(const std::vector<Node>& nodes) {
    for (const Node& node : nodes) {
      note_producers(node.decomposition);
      for (const ValueId output : node.outputs) {
        if (output != graph::kAbsent) producers_[output] = &node;
      }
    }
  }

  void find_replacements(const std::vector<Node>& nodes) {
    for (const Node& node : nodes) {
      const auto replaces = [&](const Rule& rule) { return try_rule(rule, node); };
      if (std::ranges::none_of(rules_, replaces)) find_replacements(node.decomposition);
    }
  }

  bool try_rule(const Rule& rule, const Node& node) {
    if (node.op->name() != rule.op || node.outputs.size() != 1 ||
        node.outputs[0] == graph::kAbsent) {
      return false;
    }
    builder_.set_origin(node.origin);
    const ValueId first_new_value = count_of(builder_.graph().values);
    const std::optional<graph::Handle> given = rule.rewrite(Match(*this, node));
    if (!given) {
      builder_.take_nodes();
      return false;
    }
    const graph::Type type = builder_.graph()[node.outputs[0]].type;
    expect(given->dtype() == type.dtype && given->rank() == count_of(type.shape),
           "a replacement has the type of what it replaces");
    // Only a value that the new nodes alone read, and that has the old shape, can take the old id.
    const graph::Value& value = given->value();
    const bool can_take_id = given->id >= first_new_value && !value.is_known() &&
                             !value.is_stored && value.type.shape == type.shape;
    const graph::Handle result =
        can_take_id ? *given : builder_.call("frit.Reinterpret", {*given}, {{"shape", type.shape}});
    std::vector<Node> nodes = builder_.take_nodes();
    // A small constant leaves no node that could compute the old value.
    if (result.value().is_known()) return false;
    renumber(nodes, result.id, node.outputs[0]);
    for (const Node& added : nodes) wanted_.insert(added.inputs.begin(), added.inputs.end());
    wanted_.erase(graph::kAbsent);
    replacements_.emplace(&node, std::move(nodes));
    return true;
  }

  // Only the last value is kept, since all of them together could be far larger than the model.
  ConstantPtr folded(ValueId id) {
    const std::optional<int64_t> stored = constants_.stored_bytes(id);
    if (!stored) return nullptr;
    const graph::Value& value = builder_.graph()[id];
    const int64_t widened = *stored * dtype_size(value.type.dtype);
    if (*static_bytes(value) > std::max(widened, kSmallBytes)) return nullptr;
    if (std::exchange(last_folded_id_, id) != id) {
      const std::vector<ConstantPtr> results =
          constants_.evaluate({&id, 1}, builder_.graph().values, context_);
      last_folded_ = results.empty() ? nullptr : results[0];
    }
    return last_folded_;
  }

  // A rule may look into a decomposition, and read a value that only exists there.
  bool hides_wanted_value(const Node& node) const {
    const auto is_hidden = [&](ValueId id) {
      return wanted_.contains(id) && !contains(node.outputs, id);
    };
    return std::ranges::any_of(node.decomposition, [&](const Node& inner) {
      return std::ranges::any_of(inner.outputs, is_hidden);
    });
  }

  // Returns whether the list changed. Moving a node leaves its decomposition where it is.
  bool replace(std::vector<Node>& nodes) {
    std::vector<Node> result;
    bool has_changed = false;
    for (Node& node : nodes) {
      const auto found = replacements_.find(&node);
      if (found == replacements_.end() && !replace(node.decomposition) &&
          !hides_wanted_value(node)) {
        result.push_back(std::move(node));
        continue;
      }
      has_changed = true;
      std::ranges::move(found == replacements_.end() ? node.decomposition : found->second,
                        std::back_inserter(result));
    }
    nodes = std::move(result);
    return has_changed;
  }

  graph::Graph& graph_;  // the builder holds the graph's values during the pass
  std::span<const Rule> rules_;
  const Context& context_;
  ConstantValues constants_;
  ValueId last_folded_id_ = graph::kAbsent;
  ConstantPtr last_folded_;
  std::vector<const Node*> producers_;
  graph::Builder builder_;
  std::unordered_map<const Node*, std::vector<Node>> replacements_;
  std::unordered_set<ValueId> wanted_;  // the values that the replacements read
};

Match::Match(Rewriter& rewriter, const Node& node)
    : Expansion(rewriter.builder_, node), rewriter_(&rewriter) {}

const graph::TargetInfo& Match::target() const { return rewriter_->context_.target; }

std::optional<Match> Match::producer(int operand) const {
  const Node* found = has(operand) ? rewriter_->producers_[node().inputs[operand]] : nullptr;
  return found == nullptr ? std::nullopt : std::optional(Match(*rewriter_, *found));
}

std::optional<Match> Match::producer(int operand, std::string_view op) const {
  if (!has(operand)) return std::nullopt;
  const ValueId id = node().inputs[operand];
  const auto produces = [&](const Node& inner) { return contains(inner.outputs, id); };
  const Node* found = rewriter_->producers_[id];
  while (found != nullptr && found->op->name() != op) {
    const auto inner = std::ranges::find_if(found->decomposition, produces);
    found = inner == found->decomposition.end() ? nullptr : &*inner;
  }
  return found == nullptr ? std::nullopt : std::optional(Match(*rewriter_, *found));
}

std::nullopt_t Match::refuse(std::string reason) const {
  rewriter_->context_.refusals.push_back({node().origin, std::move(reason)});
  return std::nullopt;
}

ConstantPtr Match::constant(int operand) const {
  if (!has(operand)) return nullptr;
  return value(operand).constant ? value(operand).constant
                                 : rewriter_->folded(node().inputs[operand]);
}

void rewrite(graph::Graph& graph, std::span<const Rule> rules, const Context& context) {
  Rewriter(graph, rules, context).run();
}

}  // namespace frit::passes
