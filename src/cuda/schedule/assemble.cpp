// Builds the kernel of one group. The group's shared axes become the kernel's outer axes, whole,
// and scratch holds the values of one outer point. Tiles are left to the kernel's entries, since a
// launch chooses among several.
#include <algorithm>

#include "base/ranges.h"
#include "cuda/schedule/scheduler.h"
#include "fusion/axes.h"
#include "fusion/kernel_buffers.h"
#include "loop/contraction.h"

namespace frit::cuda {
namespace {

using fusion::Instruction;
using fusion::Stage;
using loop::Axis;
using sym::Expr;

bool has_axis(const std::vector<Axis>& axes, const Expr& index) {
  return std::ranges::count(axes, index.symbol(), &Axis::index) > 0;
}

// A stage that is alone has nothing to keep whole, so all its axes are outer axes. But a
// contraction keeps its columns.
std::vector<Axis> outer_axes(const fusion::Group& group, const std::vector<Stage>& stages) {
  if (stages.size() > 1) {
    return map_to_vector(group.shared, [](const fusion::SharedAxis& axis) {
      return Axis{axis.indices[0], axis.extent};
    });
  }
  return {stages[0].axes.begin(), stages[0].axes.end() - (stages[0].is_contraction() ? 1 : 0)};
}

// Takes the axes that move no right operand out of the outer axes, and gives them as one axis.
Axis take_rows(loop::Kernel& kernel, sym::Facts& facts) {
  std::vector<Axis> rows;
  std::erase_if(kernel.outer, [&](const Axis& axis) {
    const bool is_row = std::ranges::none_of(kernel.stages, [&](const Stage& stage) {
      return stage.is_contraction() && right_depends_on(stage, axis.index);
    });
    if (is_row) rows.push_back(axis);
    return is_row;
  });
  const Expr count = sym::product(extents(rows));
  const Axis row{facts.new_index(count), count};
  for (Stage& stage : kernel.stages) {
    for_each_expr(stage, [&](Expr& expr) {
      expr = facts.simplify(fusion::at_position(expr, rows, row.index));
    });
  }
  return row;
}

// A contraction that is alone has the rows as its first axis. In attention the rows are the last
// outer axis, and each contraction has one row.
void place_rows(loop::Kernel& kernel, sym::Facts& facts) {
  const Axis row = take_rows(kernel, facts);
  const bool is_alone = kernel.stages.size() == 1;
  if (!is_alone) kernel.outer.push_back(row);
  for (Stage& stage : kernel.stages) {
    if (stage.is_contraction())
      stage.axes.insert(stage.axes.begin(), is_alone ? row : Axis{facts.new_index(1), 1});
  }
}

}  // namespace

fusion::UnnumberedKernel CudaScheduler::schedule(const fusion::StageGraph& stage_graph,
                                                 const fusion::Group& group,
                                                 const Expr& /*threads*/,
                                                 fusion::ArrayTable& arrays) const {
  fusion::UnnumberedKernel result;
  loop::Kernel& kernel = result.kernel;
  kernel.stages = stages_on_shared_axes(stage_graph, group);
  kernel.outer = outer_axes(group, kernel.stages);
  const auto in_scratch = [&](const Instruction& access, const std::vector<Expr>& stored) {
    const graph::Value& value = stage_graph.graph[access.ref];
    fusion::ScratchPlace place{.size = 1};
    for (const int axis : value.axis_order()) {
      if (has_axis(kernel.outer, stored[axis])) continue;
      place = {place.size * value.type.shape[axis],
               (place.offset * value.type.shape[axis]) + access.index[axis]};
    }
    return place;
  };
  fusion::KernelBuffers buffers(stage_graph, group, arrays, result, in_scratch);
  for (const Stage& stage : kernel.stages) buffers.declare_result(stage.store());
  for (Stage& stage : kernel.stages) {
    // In panels of one column, each column's depth is consecutive, as the matrix instructions want
    // it.
    if (stage.is_contraction()) stage.panel = 1;
    buffers.place_accesses(stage, pack_weights(stage_graph, stage));
    std::erase_if(stage.axes, [&](const Axis& axis) { return has_axis(kernel.outer, axis.index); });
    for_each_expr(stage, [&](Expr& expr) { expr = stage_graph.facts.simplify(expr); });
    fusion::merge_inner_loops(stage, stage_graph.facts);
  }
  kernel.stages[0].is_contraction() ? place_rows(kernel, stage_graph.facts)
                                    : fusion::merge_outer_loops(kernel, stage_graph.facts);
  for (Stage& stage : kernel.stages) stage.level = count_of(kernel.outer);
  return result;
}

}  // namespace frit::cuda
