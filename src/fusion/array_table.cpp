#include "fusion/array_table.h"

#include "base/ranges.h"

namespace frit::fusion {

using exec::Array;

ArrayTable::ArrayTable(const graph::Graph& graph) : graph_(graph) {
  for (int i = 0; i < count_of(graph.inputs); ++i) {
    positions_[graph.inputs[i].value] = add(graph.inputs[i].value, Array::Home::kInput, i);
  }
  for (int i = 0; i < count_of(graph.outputs); ++i) {
    positions_[graph.outputs[i].value] = add(graph.outputs[i].value, Array::Home::kOutput, i);
  }
}

int ArrayTable::of_value(ValueId id) {
  if (!positions_.contains(id)) {
    positions_[id] = add(id, graph_[id].constant ? Array::Home::kConstant : Array::Home::kArena);
  }
  return positions_[id];
}

int ArrayTable::of_packed(ValueId id, const Packing& packing) {
  const int position = add(id, Array::Home::kConstant);
  pack(position, packing);
  return position;
}

int ArrayTable::add(ValueId id, Array::Home home, int position) {
  const graph::Value& value = graph_[id];
  arrays_.push_back({home,
                     position,
                     value.type.dtype,
                     value.type.shape,
                     value.constant,
                     {},
                     value.is_dynamically_typed()});
  return count_of(arrays_) - 1;
}

}  // namespace frit::fusion
