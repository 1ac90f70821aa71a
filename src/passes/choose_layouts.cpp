#include <algorithm>

#include "base/ranges.h"
#include "graph/op_def.h"
#include "passes/passes.h"

namespace frit::passes {
namespace {

using graph::Graph;
using graph::Node;
using graph::Trait;
using graph::ValueId;

std::vector<int> channels_last(int rank) {
  std::vector<int> order{0};
  for (int axis = 2; axis < rank; ++axis) order.push_back(axis);
  order.push_back(1);
  return order;
}

class LayoutChooser {
 public:
  explicit LayoutChooser(Graph& graph)
      : graph_(graph), is_free_(graph.values.size()), reader_counts_(graph.values.size()) {
    for (const Node& node : graph.nodes) {
      is_free_[node.outputs[0]] = !node.action && !graph[node.outputs[0]].is_stored;
      for (const ValueId input : node.inputs) ++reader_counts_[input];
    }
    for (const graph::Port& output : graph.outputs) is_free_[output.value] = false;
  }

  // A convolution's vectors run along the channels.
  void suit_image(ValueId id) { choose(id, channels_last(graph_[id].rank())); }

  // A result takes an operand's layout, so a layout spreads through the whole region between two
  // convolutions.
  void follow_operands(const Node& node) {
    for (const ValueId input : node.inputs) {
      if (graph_[input].layout.empty()) continue;
      if (graph_[input].rank() == graph_[node.outputs[0]].rank()) {
        choose(node.outputs[0], graph_[input].layout);
      }
    }
  }

  // A value that is only ever transposed is stored transposed, if its rows stay whole. That is how
  // attention's heads come out side by side.
  void store_transposed(const Node& node) {
    const auto& permutation = std::get<graph::Integers>(node.attributes.at("perm"));
    const ValueId source = node.inputs[0];
    if (reader_counts_[source] == 1 && permutation.back() == count_of(permutation) - 1) {
      choose(source, {permutation.begin(), permutation.end()});
    }
  }

 private:
  // The first choice stands.
  void choose(ValueId id, const std::vector<int>& order) {
    if (is_free_[id]) graph_[id].layout = order;
    is_free_[id] = false;
  }

  Graph& graph_;
  std::vector<bool> is_free_;
  std::vector<int> reader_counts_;
};

}  // namespace

void choose_layouts(Graph& graph, const Context& context) {
  LayoutChooser chooser(graph);
  for (const Node& node : graph.nodes) {
    if (context.target.prefers_channels_last) {
      if (node.op->has(Trait::kReadsImage)) chooser.suit_image(node.inputs[0]);
      if (node.op->has(Trait::kWritesImage)) chooser.suit_image(node.outputs[0]);
    }
    if (node.op->has(Trait::kKeepsAxes)) chooser.follow_operands(node);
    if (node.op->has(Trait::kPermutesAxes)) chooser.store_transposed(node);
  }
}

}  // namespace frit::passes
