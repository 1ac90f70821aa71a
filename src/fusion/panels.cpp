#include "fusion/panels.h"

#include "sym/substitute.h"

namespace frit::fusion {
namespace {

Expr row_major_position(const std::vector<loop::Axis>& axes) {
  Expr position;
  for (const auto& [index, extent] : axes) position = (position * extent) + index;
  return position;
}

}  // namespace

Expr panel_offset(const std::vector<loop::Axis>& depth, const Expr& column, int64_t panel) {
  const Expr row =
      (sym::floor_div(column, panel) * sym::product(extents(depth))) + row_major_position(depth);
  return (row * panel) + sym::mod(column, panel);
}

Expr panel_elements(const std::vector<loop::Axis>& depth, const Expr& columns, int64_t panel) {
  return sym::align(columns, panel) * sym::product(extents(depth));
}

std::optional<std::vector<loop::Axis>> panel_depth(const Stage& contraction,
                                                   const Instruction& load) {
  if (&load == &contraction.right()) return contraction.reduced;
  if (!load.depends_on(contraction.axes.back().index)) return std::nullopt;
  std::vector<loop::Axis> depth = contraction.reduced;
  std::erase_if(depth, [&](const loop::Axis& axis) { return !load.depends_on(axis.index); });
  return depth;
}

std::optional<PackedWeights> pack_weights(const Network& network, const Stage& contraction,
                                          const Instruction& load, int64_t panel) {
  const std::optional<std::vector<loop::Axis>> depth = panel_depth(contraction, load);
  if (!depth || !network.graph[load.slot].constant) return std::nullopt;
  Expr rest = network.offset(load);
  bool is_fixed = true;
  const auto take = [&](const loop::Axis& axis) {
    const sym::Linear linear =
        sym::linear_in(rest, axis.index).value_or(sym::Linear{rest, axis.index});
    is_fixed = is_fixed && axis.extent.constant() && linear.stride.constant();
    rest = linear.base;
    return Packing::Dimension{axis.extent.offset(), linear.stride.offset()};
  };

  const loop::Axis& column = contraction.axes.back();
  Packing packing{.columns = take(column), .panel = panel};
  for (const loop::Axis& axis : *depth) packing.depth.push_back(take(axis));
  std::vector<loop::Axis> batch;
  for (const loop::Axis& axis : contraction.axes) {
    if (!rest.depends_on(axis.index)) continue;
    batch.push_back(axis);
    packing.batch.push_back(take(axis));
  }
  if (!is_fixed || !rest.constant()) return std::nullopt;
  packing.offset = rest.offset();

  const Expr matrix = panel_elements(*depth, column.extent, panel);
  return PackedWeights{
      packing, (row_major_position(batch) * matrix) + panel_offset(*depth, column.index, panel)};
}

}  // namespace frit::fusion
