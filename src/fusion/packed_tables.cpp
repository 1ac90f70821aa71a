#include "fusion/packed_tables.h"

#include <algorithm>
#include <map>

#include "base/ranges.h"

namespace frit::fusion {
namespace {

// Where a reversible packing puts the element that has this offset in the original.
Expr packed_position(const Packing& packing, const Expr& offset) {
  const auto along = [&](const Packing::Dimension& dimension) -> Expr {
    if (dimension.extent == 1) return 0;
    return sym::mod(sym::floor_div(offset, dimension.stride), dimension.extent);
  };
  const Expr column = along(packing.columns);
  Expr position;
  for (const auto& dimension : packing.batch)
    position = (position * dimension.extent) + along(dimension);
  position = (position * sym::ceil_div(packing.columns.extent, packing.panel)) +
             sym::floor_div(column, packing.panel);
  for (const auto& dimension : packing.depth)
    position = (position * dimension.extent) + along(dimension);
  position = (position * packing.panel) + sym::mod(column, packing.panel);
  return (position * packing.word.extent) + along(packing.word);
}

bool follows_data(const Instruction& load, const loop::Body& body) {
  return std::ranges::any_of(body, [&](const Instruction& each) {
    return each.op == Op::kBind && load.depends_on(*each.index[0].symbol());
  });
}

// The plain reads of one constant that has a packed copy.
struct TableReads {
  const Packing* packing = nullptr;
  std::vector<std::pair<Instruction*, loop::Buffer*>> loads;
  bool are_gathers = true;
};

// A packing that flips signs has other bytes than the table.
std::map<const Constant*, Packing> reversible_packings(const ArrayTable& arrays) {
  std::map<const Constant*, Packing> found;
  for (const exec::Array& array : arrays.all()) {
    if (!array.packing || array.packing->flips_sign || array.constant->size() < kWeightBytes)
      continue;
    if (array.packing->is_reversible(array.constant->size()))
      found[array.constant.get()] = *array.packing;
  }
  return found;
}

}  // namespace

void gather_from_packed_tables(std::span<UnnumberedKernel> kernels, const StageGraph& stage_graph,
                               ArrayTable& arrays) {
  const std::map<const Constant*, Packing> packings = reversible_packings(arrays);
  std::map<int, TableReads> tables;
  const auto note_loads = [&](UnnumberedKernel& unnumbered, loop::Body& body) {
    for (Instruction& load : body) {
      const int id = load.op == Op::kLoad ? unnumbered.arrays[load.ref] : loop::kNone;
      if (id == loop::kNone || arrays.all()[id].packing) continue;
      const auto found = packings.find(arrays.all()[id].constant.get());
      if (found == packings.end()) continue;
      TableReads& table = tables[id];
      table.packing = &found->second;
      table.loads.emplace_back(&load, &unnumbered.kernel.buffers[load.ref]);
      table.are_gathers &= follows_data(load, body);
    }
  };
  for (UnnumberedKernel& unnumbered : kernels) {
    for (Stage& stage : unnumbered.kernel.stages) {
      note_loads(unnumbered, stage.inner);
      note_loads(unnumbered, stage.body);
    }
  }
  for (const graph::Node& node : stage_graph.graph.nodes) {
    if (!node.action) continue;
    for (const ValueId id : node.inputs) tables.erase(arrays.of_value(id));
  }
  for (const auto& [id, table] : tables) {
    if (!table.are_gathers) continue;
    arrays.pack(id, *table.packing);
    for (const auto& [load, buffer] : table.loads) {
      load->index = {stage_graph.facts.simplify(packed_position(*table.packing, load->index[0]))};
      buffer->size = table.packing->packed_elements();
    }
  }
}

}  // namespace frit::fusion
