// The arrays of a plan, made as kernels come to need each array.
#pragma once

#include <map>
#include <vector>

#include "exec/execution_plan.h"
#include "fusion/stage_graph.h"

namespace frit::fusion {

class ArrayTable {
 public:
  explicit ArrayTable(const graph::Graph& graph);

  int of_value(ValueId id);
  int of_packed(ValueId id, const Packing& packing);
  void pack(int position, const Packing& packing) { arrays_[position].packing = packing; }
  const std::vector<exec::Array>& all() const { return arrays_; }

 private:
  int add(ValueId id, exec::Array::Home home, int position = 0);

  const graph::Graph& graph_;
  std::vector<exec::Array> arrays_;
  std::map<ValueId, int> positions_;
};

}  // namespace frit::fusion
