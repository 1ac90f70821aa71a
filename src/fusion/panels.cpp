#include "fusion/panels.h"

#include <algorithm>

#include "base/fail.h"
#include "base/ranges.h"
#include "fusion/axes.h"
#include "loop/contraction.h"
#include "sym/substitute.h"

namespace frit::fusion {
namespace {

using loop::Axis;
using Axes = std::vector<Axis>;

Expr row_major_position(const Axes& axes) {
  Expr position;
  for (const auto& [index, extent] : axes) position = (position * extent) + index;
  return position;
}

// The axes among `others` that move the load come before the panels.
std::optional<PackedWeights> pack(const StageGraph& stage_graph, const Instruction& load,
                                  const Axes& others, const Axes& depth, const Axis& column,
                                  int64_t panel) {
  if (!stage_graph.graph[load.ref].constant || load.operands[0] != loop::kNone) return std::nullopt;
  Expr rest = stage_graph.offset(load);
  bool is_fixed = true;
  const auto take = [&](const Axis& axis) {
    const sym::Linear linear =
        sym::linear_in(rest, axis.index).value_or(sym::Linear{rest, axis.index});
    is_fixed = is_fixed && axis.extent.constant() && linear.stride.constant();
    rest = linear.base;
    return Packing::Dimension{axis.extent.offset(), linear.stride.offset()};
  };

  Packing packing{.columns = take(column), .panel = panel};
  if (stage_graph.is_word(load)) {
    const auto [stride, flips_sign] = stage_graph.word_form(load);
    packing.word = {dtype_size(load.dtype), stride};
    packing.flips_sign = flips_sign;
  }
  for (const Axis& axis : depth) packing.depth.push_back(take(axis));
  Axes batch;
  for (const Axis& axis : others) {
    if (!rest.depends_on(axis.index)) continue;
    batch.push_back(axis);
    packing.batch.push_back(take(axis));
  }
  if (!is_fixed || !rest.constant()) return std::nullopt;
  packing.offset = rest.offset();

  const Expr matrix = panel_elements(depth, column.extent, panel);
  return PackedWeights{packing,
                       stage_graph.facts.simplify((row_major_position(batch) * matrix) +
                                                  panel_offset(depth, column.index, panel))};
}

Axes all_axes(const Stage& stage) {
  Axes axes = stage.axes;
  axes.insert(axes.end(), stage.reduced.begin(), stage.reduced.end());
  return axes;
}

// The axes that may move a contraction's load from one matrix to another. A looked-up symbol counts
// as one if it steps through the whole constant, as the number of an expert does.
Axes matrix_axes(const StageGraph& stage_graph, const Stage& contraction, const Instruction& load) {
  Axes axes = contraction.axes;
  const ConstantPtr& constant = stage_graph.graph[load.ref].constant;
  const Expr offset = stage_graph.offset(load);
  for (const Symbol symbol : offset.symbols()) {
    if (!constant || symbol.kind == Symbol::Kind::kSize || find_loop(contraction, symbol)) continue;
    const std::optional<sym::Linear> linear = sym::linear_in(offset, symbol);
    const int64_t stride = linear ? linear->stride.constant().value_or(0) : 0;
    const Expr& extent = stage_graph.facts.extent(symbol);
    if (stride > 0 && constant->size() % stride == 0 && extent == constant->size() / stride) {
      axes.push_back({symbol, extent});
    }
  }
  return axes;
}

std::optional<PackedWeights> in_order_of_data(const StageGraph& stage_graph, const Stage& reduction,
                                              const Instruction& load) {
  const Axes axes = all_axes(reduction);
  const auto along = std::ranges::find_if(axes, [&](const Axis& axis) {
    if (reduction.is_window)
      return !reduction.axes.empty() && axis.index == reduction.axes.back().index;
    return std::ranges::any_of(reduction.inner, [&](const Instruction& data) {
      return data.op == Op::kLoad && !stage_graph.graph[data.ref].constant &&
             stage_graph.is_contiguous(data, axis.index);
    });
  });
  if (along == axes.end() || along->extent.constant().value_or(0) == 0) return std::nullopt;
  if (!load.depends_on(along->index) || stage_graph.is_contiguous(load, along->index)) {
    return std::nullopt;
  }
  std::optional<PackedWeights> packed =
      pack(stage_graph, load, axes, {}, *along, along->extent.offset());
  const bool takes_no_more =
      packed && packed->packing.is_reversible(stage_graph.graph[load.ref].constant->size());
  return takes_no_more ? packed : std::nullopt;
}

}  // namespace

Expr panel_offset(const Axes& depth, const Expr& column, int64_t panel) {
  const Expr row =
      (sym::floor_div(column, panel) * sym::product(extents(depth))) + row_major_position(depth);
  return (row * panel) + sym::mod(column, panel);
}

Expr panel_elements(const Axes& depth, const Expr& columns, int64_t panel) {
  return sym::align(columns, panel) * sym::product(extents(depth));
}

std::optional<Axes> panel_depth(const Stage& contraction, const Instruction& load) {
  if (&load == &contraction.right()) return contraction.reduced;
  if (!load.depends_on(contraction.axes.back().index)) return std::nullopt;
  Axes depth = contraction.reduced;
  std::erase_if(depth, [&](const Axis& axis) { return !load.depends_on(axis.index); });
  return depth;
}

bool is_panel_already(const StageGraph& stage_graph, const Stage& contraction) {
  const Axis& column = contraction.axes.back();
  if (contraction.right().op != Op::kLoad || column.extent != contraction.panel) return false;
  if (contraction.block_sum() != loop::kNone) return false;
  const Expr rest = stage_graph.offset(contraction.right()) - column.index -
                    (row_major_position(contraction.reduced) * contraction.panel);
  return !rest.depends_on(column.index) &&
         std::ranges::none_of(contraction.reduced,
                              [&](const Axis& axis) { return rest.depends_on(axis.index); });
}

PackedWeights pack_words(const StageGraph& stage_graph, const Stage& stage,
                         const Instruction& load) {
  const Axis none{stage_graph.facts.new_index(1), 1};
  const std::optional<PackedWeights> packed = pack(stage_graph, load, all_axes(stage), {}, none, 1);
  expect(packed.has_value(), "a constant's words lie at fixed strides");
  return {packed->packing, sym::substitute(packed->offset, {{none.index, 0}})};
}

std::map<int, PackedWeights> pack_weights(const StageGraph& stage_graph, const Stage& stage) {
  std::map<int, PackedWeights> found;
  for (int id = 0; id < count_of(stage.inner); ++id) {
    const Instruction& load = stage.inner[id];
    if (load.op != Op::kLoad) continue;
    std::optional<PackedWeights> packed;
    if (!stage.is_contraction()) {
      packed = in_order_of_data(stage_graph, stage, load);
    } else if (contains(right_loads(stage), id) && stage_graph.has_weights(stage)) {
      const std::optional<Axes> depth = panel_depth(stage, load);
      if (depth) {
        packed = pack(stage_graph, load, matrix_axes(stage_graph, stage, load), *depth,
                      stage.axes.back(), stage.panel);
      }
    }
    if (packed) found.emplace(id, std::move(*packed));
  }
  return found;
}

}  // namespace frit::fusion
