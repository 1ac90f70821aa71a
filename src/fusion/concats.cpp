// A Concat moves nothing if whatever computes its parts writes them into the Concat's result. A
// part that cannot lie there, such as an input, gets a copy of its own, which has no test to make.
#include <algorithm>

#include "base/ranges.h"
#include "fusion/axes.h"
#include "fusion/stage_graph.h"

namespace frit::fusion {
namespace {

// The order of the axes that have more than one element in `shape`.
std::vector<int> order_within(const graph::Value& value, const graph::Shape& shape) {
  std::vector<int> order = value.axis_order();
  std::erase_if(order, [&](int axis) { return shape[axis] == 1; });
  return order;
}

// A contraction's loads have to step evenly. A load through a reshape does so only with the strides
// that its value has by itself.
bool needs_own_strides(const Instruction& load, const Stage& reader) {
  const auto splits = [&](const loop::Axis& axis) {
    return std::ranges::any_of(
        load.index, [&](const Expr& index) { return !sym::linear_in(index, axis.index); });
  };
  const auto is_load = [&](const Instruction& each) { return &each == &load; };
  return reader.is_contraction() && std::ranges::any_of(reader.inner, is_load) &&
         (splits(reader.axes.back()) || std::ranges::any_of(reader.reduced, splits));
}

class ConcatPlacer {
 public:
  ConcatPlacer(StageGraph& stage_graph, graph::Graph& graph)
      : stage_graph_(stage_graph), graph_(graph), is_movable_(graph.values.size()) {
    for (const Definition& definition : stage_graph.definitions) {
      is_movable_[definition.result()] = definition.limits.empty();
    }
    for (const ValueId id : stage_graph.stored_values()) is_movable_[id] = false;
    for (const Definition& reader : stage_graph.definitions) {
      for (const Instruction* load : reader.loads()) {
        if (stage_graph.is_word(*load) || needs_own_strides(*load, reader.stage))
          is_movable_[load->ref] = false;
      }
    }
  }

  void run() {
    std::vector<Definition> all;
    for (Definition& definition : stage_graph_.definitions) {
      if (definition.role == Definition::Role::kConcat && is_as_lowered(definition)) {
        for (Instruction& load : definition.stage.body) {
          if (load.op == Op::kLoad) place(load, definition, all);
        }
        definition.role = Definition::Role::kAssembled;
      }
      all.push_back(std::move(definition));
    }
    stage_graph_.definitions = std::move(all);
  }

 private:
  std::vector<Expr> starts_of(const Instruction& load, const Definition& concat) const {
    std::vector<Expr> starts = concat.stage.store().index;
    std::ranges::transform(starts, load.index, starts.begin(), std::minus());
    return stage_graph_.facts.simplify(starts);
  }

  // Whether the stage still loads each part whole, from a fixed start, and the parts fill its
  // result. Skipping work may have changed that, and a part of one element is no load.
  bool is_as_lowered(const Definition& concat) const {
    if (!concat.limits.empty() || !concat.is_plain_map()) return false;
    Expr elements;
    for (const Instruction* load : concat.loads()) {
      if (graph_[load->ref].rank() != graph_[concat.result()].rank() ||
          !std::ranges::all_of(starts_of(*load, concat), is_of_sizes)) {
        return false;
      }
      elements = elements + stage_graph_.element_count(load->ref);
    }
    return stage_graph_.facts.simplify(elements - stage_graph_.element_count(concat.result())) == 0;
  }

  // A copy of the part is appended to `earlier` if the part needs one.
  void place(Instruction& load, const Definition& concat, std::vector<Definition>& earlier) {
    const ValueId whole = concat.result();
    const graph::Type type{graph_[whole].type.dtype, graph_[load.ref].type.shape};
    if (!is_movable_[load.ref] || graph_[load.ref].type != type ||
        order_within(graph_[load.ref], type.shape) != order_within(graph_[whole], type.shape)) {
      const ValueId copy = graph_.add({.type = type, .layout = graph_[whole].layout});
      earlier.push_back(copy_between(stage_graph_, load.ref, copy, concat));
      load.ref = copy;
    } else {
      is_movable_[load.ref] = false;
    }
    stage_graph_.parts[load.ref] = {whole, starts_of(load, concat)};
  }

  StageGraph& stage_graph_;
  graph::Graph& graph_;
  std::vector<bool> is_movable_;
};

}  // namespace

void write_concats_in_place(StageGraph& stage_graph, graph::Graph& graph) {
  ConcatPlacer(stage_graph, graph).run();
}

}  // namespace frit::fusion
