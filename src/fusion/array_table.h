// The arrays of a plan, made as kernels come to need them.
#pragma once

#include <map>
#include <vector>

#include "fusion/network.h"
#include "loop/plan.h"

namespace frit::fusion {

class ArrayTable {
 public:
  explicit ArrayTable(const graph::Graph& graph);

  int of_value(ValueId id);
  int of_packed(ValueId id, const Packing& packing);
  const std::vector<loop::Array>& all() const { return arrays_; }

 private:
  int add(ValueId id, loop::Array::Home home, int position = 0);

  const graph::Graph& graph_;
  std::vector<loop::Array> arrays_;
  std::map<ValueId, int> positions_;
};

}  // namespace frit::fusion
