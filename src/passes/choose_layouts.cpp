// A layout is chosen as the axes that lie innermost, after all the other axes.
// Convolutions say what they want, and their layouts spread forwards to whatever is computed from
// their results, and backwards to whatever is computed for their operands. Where two layouts meet,
// fusion transposes.
#include <algorithm>
#include <optional>

#include "base/ranges.h"
#include "graph/op_def.h"
#include "passes/passes.h"

namespace frit::passes {
namespace {

using graph::Graph;
using graph::Node;
using graph::Trait;
using graph::ValueId;

// The innermost axes, in order.
using Inner = std::optional<std::vector<int>>;

// With fewer elements than this innermost, maps are faster in their own layout.
constexpr int64_t kLeastSpreadElements = 8;

std::vector<int> axis_order(const std::vector<int>& inner, int rank) {
  std::vector<int> order;
  for (int axis = 0; axis < rank; ++axis) {
    if (!contains(inner, axis)) order.push_back(axis);
  }
  order.insert(order.end(), inner.begin(), inner.end());
  return std::ranges::is_sorted(order) ? std::vector<int>() : order;
}

// Gives each axis of a shape the number of its *piece*: a reshape moves elements only between the
// axes of one piece. An axis of size 1 has no piece.
std::pair<std::vector<int>, std::vector<int>> number_pieces(const graph::Shape& from,
                                                            const graph::Shape& to) {
  std::vector<int> from_pieces(from.size(), -1);
  std::vector<int> to_pieces(to.size(), -1);
  std::vector<sym::Expr> to_ends;
  sym::Expr elements = 1;
  for (const sym::Expr& size : to) to_ends.push_back(elements = elements * size);
  std::vector<sym::Expr> borders;
  elements = 1;
  for (int axis = 0; axis < count_of(from); ++axis) {
    if (from[axis] == 1) continue;
    from_pieces[axis] = count_of(borders);
    elements = elements * from[axis];
    if (contains(to_ends, elements)) borders.push_back(elements);
  }
  for (int axis = 0, piece = 0; axis < count_of(to); ++axis) {
    if (to[axis] == 1) continue;
    to_pieces[axis] = piece;
    piece += contains(borders, to_ends[axis]) ? 1 : 0;
  }
  return {from_pieces, to_pieces};
}

// The innermost axes after a reshape, if the reshape keeps them apart from the other axes.
Inner reshaped(const std::vector<int>& inner, const graph::Shape& from, const graph::Shape& to) {
  if (to.empty()) return std::nullopt;
  if (axis_order(inner, count_of(from)).empty()) return {{count_of(to) - 1}};
  const auto [from_pieces, to_pieces] = number_pieces(from, to);
  const std::vector<int> pieces = map_to_vector(inner, [&](int axis) { return from_pieces[axis]; });
  const auto is_inner = [&](int piece) { return piece >= 0 && contains(pieces, piece); };
  for (int axis = 0; axis < count_of(from); ++axis) {
    if (is_inner(from_pieces[axis]) && !contains(inner, axis)) return std::nullopt;
  }
  std::vector<int> result;
  for (int axis = 0; axis < count_of(to); ++axis) {
    if (is_inner(to_pieces[axis])) result.push_back(axis);
  }
  return result.empty() ? Inner() : result;
}

class LayoutChooser {
 public:
  LayoutChooser(Graph& graph, bool prefers_channels_last)
      : graph_(graph),
        prefers_channels_last_(prefers_channels_last),
        is_free_(graph.values.size()),
        reader_counts_(graph.values.size()),
        reshaped_from_(graph.values.size(), graph::kAbsent),
        required_(graph.values.size()),
        wished_(graph.values.size()),
        chosen_(graph.values.size()) {
    for (const Node& node : graph.nodes) {
      is_free_[node.outputs[0]] = !node.action && !graph[node.outputs[0]].is_stored;
      for (const ValueId input : node.inputs) ++reader_counts_[input];
      if (!node.op->has(Trait::kReshapes)) continue;
      const ValueId earlier = reshaped_from_[node.inputs[0]];
      reshaped_from_[node.outputs[0]] = earlier == graph::kAbsent ? node.inputs[0] : earlier;
    }
    for (const graph::Port& output : graph.outputs) is_free_[output.value] = false;
  }

  void run() {
    for (auto node = graph_.nodes.rbegin(); node != graph_.nodes.rend(); ++node)
      wish_for_operands(*node);
    for (const Node& node : graph_.nodes) {
      choose_for_result(node);
      if (node.op->has(Trait::kPermutesAxes)) store_transposed(node);
    }
  }

 private:
  // A window's rows stay together, so that a band of an image's rows is one piece of memory.
  Inner wanted(const Node& node, Trait image, Trait rows, ValueId id) const {
    if (node.op->has(image) && prefers_channels_last_) return {{1}};
    if (node.op->has(rows)) return {{1, graph_[id].rank() - 1}};
    return std::nullopt;
  }

  // The innermost axes of `to` that lie as those of `from` do. One is the node's result, and the
  // other an operand.
  Inner carried(const Node& node, const Inner& inner, ValueId from, ValueId to) const {
    if (!inner) return std::nullopt;
    if (node.op->has(Trait::kKeepsAxes))
      return graph_[from].rank() == graph_[to].rank() ? inner : Inner();
    if (node.op->has(Trait::kReshapes))
      return reshaped(*inner, graph_[from].type.shape, graph_[to].type.shape);
    if (!node.op->has(Trait::kPermutesAxes)) return std::nullopt;
    const auto& permutation = std::get<graph::Integers>(node.attributes.at("perm"));
    return map_to_vector(*inner, [&](int axis) {
      return static_cast<int>(to == node.outputs[0]
                                  ? std::ranges::find(permutation, axis) - permutation.begin()
                                  : permutation[axis]);
    });
  }

  bool fills_vectors(ValueId id, const std::vector<int>& inner) const {
    sym::Expr elements = 1;
    for (const int axis : inner) elements = elements * graph_[id].type.shape[axis];
    return elements.constant().value_or(INT64_MAX) >= kLeastSpreadElements;
  }

  void wish_for_operands(const Node& node) {
    if (node.action || node.inputs.empty()) return;
    const ValueId result = node.outputs[0];
    if (Inner inner = wanted(node, Trait::kReadsImage, Trait::kReadsRows, node.inputs[0])) {
      required_[node.inputs[0]] = inner;
      wished_[node.inputs[0]] = std::move(inner);
    }
    if (!is_free_[result]) return;
    for (const ValueId input : node.inputs) {
      const Inner inner = carried(node, wished_[result], result, input);
      if (inner && !required_[input] && fills_vectors(input, *inner)) wished_[input] = inner;
    }
  }

  void choose_for_result(const Node& node) {
    const ValueId result = node.outputs[0];
    if (!is_free_[result]) return;
    Inner inner = wanted(node, Trait::kWritesImage, Trait::kWritesRows, result);
    if (!inner) inner = required_[result];
    for (const ValueId input : node.inputs) {
      const ValueId source =
          node.op->has(Trait::kReshapes) && !chosen_[input] ? reshaped_from_[result] : input;
      if (!inner) inner = carried(node, chosen_[source], source, result);
    }
    const bool suits_any_layout = node.op->has(Trait::kKeepsAxes) || node.op->has(Trait::kView);
    if (!inner && suits_any_layout && wished_[result] && fills_vectors(result, *wished_[result])) {
      inner = wished_[result];
    }
    if (!inner) return;
    graph_[result].layout = axis_order(*inner, graph_[result].rank());
    chosen_[result] = std::move(inner);
    is_free_[result] = false;
  }

  // A value that is only ever transposed is stored transposed, if its rows stay whole. That is how
  // attention's heads come out side by side.
  void store_transposed(const Node& node) {
    const auto& permutation = std::get<graph::Integers>(node.attributes.at("perm"));
    const ValueId source = node.inputs[0];
    if (is_free_[source] && reader_counts_[source] == 1 &&
        permutation.back() == count_of(permutation) - 1) {
      graph_[source].layout = {permutation.begin(), permutation.end()};
    }
  }

  Graph& graph_;
  bool prefers_channels_last_;
  std::vector<bool> is_free_;
  std::vector<int> reader_counts_;
  /// For the result of a chain of reshapes, the chain's first operand.
  std::vector<ValueId> reshaped_from_;
  /// What a convolution wants of its operand, and what would suit any later convolution.
  std::vector<Inner> required_;
  std::vector<Inner> wished_;
  std::vector<Inner> chosen_;
};

}  // namespace

void choose_layouts(Graph& graph, const Context& context) {
  LayoutChooser(graph, context.target.prefers_channels_last).run();
}

}  // namespace frit::passes
