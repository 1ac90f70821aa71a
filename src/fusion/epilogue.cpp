// A map that reads each element of a reduction or contraction exactly once can run on that element
// while the element is still in a register, whatever reshapes and transposes lie between the two
// stages.
#include <algorithm>

#include "base/ranges.h"
#include "fusion/splice.h"
#include "fusion/stage_graph.h"
#include "graph/lowering.h"

namespace frit::fusion {
namespace {

// The map's axes from outermost to innermost, if in that order they walk the value's memory.
std::optional<std::vector<loop::Axis>> dense_order(const StageGraph& stage_graph, const Stage& map,
                                                   const Instruction& load) {
  Expr rest = stage_graph.offset(load);
  Expr stride = 1;
  std::vector<loop::Axis> order;
  while (order.size() < map.axes.size()) {
    const auto next = std::ranges::find_if(map.axes, [&](const loop::Axis& axis) {
      const std::optional<sym::Linear> linear = sym::linear_in(rest, axis.index);
      return linear && linear->stride == stride;
    });
    if (next == map.axes.end() || stride == 0) return std::nullopt;
    order.insert(order.begin(), *next);
    rest = rest - (stride * next->index);
    stride = stride * next->extent;
  }
  if (rest != 0 || stride != stage_graph.element_count(load.ref)) return std::nullopt;
  return order;
}

// The point of the map that reads the element that the producer has just computed.
sym::Substitution reading_point(const StageGraph& stage_graph, const Definition& producer,
                                const std::vector<loop::Axis>& order) {
  const graph::Value& value = stage_graph.graph[producer.result()];
  graph::Index index;
  graph::Shape shape;
  for (const int axis : value.axis_order()) {
    index.push_back(producer.stage.store().index[axis]);
    shape.push_back(value.type.shape[axis]);
  }
  const graph::Index point = graph::reshape_index(index, shape, extents(order));
  sym::Substitution symbols;
  for (int i = 0; i < count_of(order); ++i) symbols[order[i].index] = point[i];
  return symbols;
}

Definition with_epilogue(const StageGraph& stage_graph, Definition producer, const Definition& map,
                         const std::vector<loop::Axis>& order) {
  loop::Builder builder(stage_graph.facts);
  const std::vector<loop::Value> values = splice(builder, producer.stage.body, {});
  const loop::Value element = values.back();
  const int mask = producer.stage.store().operands[1];
  const auto in_register = [&](const Instruction& load, std::optional<loop::Value>) {
    return load.ref == producer.result() ? std::optional(element) : std::nullopt;
  };
  producer.stage.body =
      finish_with(builder, map.stage.body,
                  {.symbols = reading_point(stage_graph, producer, order),
                   .mask = mask == loop::kNone ? std::nullopt : std::optional(values[mask]),
                   .replace_load = in_register});
  producer.absorb_nodes(map);
  return producer;
}

}  // namespace

// The merged stage takes the map's place, by when everything that either stage reads is ready.
void append_epilogues(StageGraph& stage_graph) {
  const std::vector<int> producers = stage_graph.producers();
  const std::vector<int> load_counts = stage_graph.load_counts();
  std::vector<bool> is_merged(stage_graph.graph.values.size());
  for (Definition& map : stage_graph.definitions) {
    if (!map.is_plain_map()) continue;
    for (const Instruction* load : map.loads()) {
      if (producers[load->ref] == loop::kNone || load_counts[load->ref] != 1) continue;
      const Definition& producer = stage_graph.definitions[producers[load->ref]];
      if (producer.is_plain_map() || load->operands[0] != loop::kNone) continue;
      if (producer.size() + map.size() > kMaxStageInstructions) continue;
      if (map.greatest_index_cost() * index_cost(producer.stage.store().index) > kMaxIndexCost)
        continue;
      if (const auto order = dense_order(stage_graph, map.stage, *load)) {
        is_merged[load->ref] = true;
        map = with_epilogue(stage_graph, producer, map, *order);
        break;
      }
    }
  }
  std::erase_if(stage_graph.definitions,
                [&](const Definition& each) { return is_merged[each.result()]; });
}

}  // namespace frit::fusion
