#include "fusion/tiling.h"

#include <algorithm>

#include "base/ranges.h"
#include "fusion/axes.h"
#include "loop/contraction.h"

namespace frit::fusion {
namespace {

using loop::Axis;
using Stages = std::vector<Stage>;

constexpr int64_t kFloatBytes = 4;
// A tile that is cut across the direction of memory still takes a few cache lines of each row.
constexpr int64_t kLeastContiguousRun = 64;
// Enough strips of rows to hide fetching a block of weights behind the arithmetic on it.
constexpr int64_t kMaxStrips = 32;
// Past this many panels the left operand is reused enough, and wider tiles only balance worse.
constexpr int64_t kMaxPanels = 16;
// With this many items each, threads that are held up for a moment finish together anyway.
constexpr int64_t kItemsPerThread = 4;

// The most points that any stage has for one point of the shared axes.
Expr inner_volume(const Stages& stages, const std::vector<Axis>& shared) {
  std::vector<Expr> volumes;
  for (const Stage& stage : stages) {
    Expr volume = stage.is_contraction() ? 1 : sym::product(extents(stage.reduced));
    for (const Axis& axis : stage.axes) {
      if (std::ranges::count(shared, axis.index, &Axis::index) == 0) volume = volume * axis.extent;
    }
    append_unique(volumes, volume);
  }
  Expr most = 1;
  for (const Expr& volume : volumes) most = sym::max(most, volume);
  return most;
}

bool can_flatten(const Network& network, const Stages& stages, const Axis& outer,
                 const Axis& inner) {
  bool all_collapse = true;
  for (const Stage& stage : stages) {
    for_each_instruction(stage, [&](const Instruction& instruction) {
      if (instruction.index.empty()) return;
      const Expr expr =
          instruction.is_access() ? network.offset(instruction) : instruction.index[0];
      all_collapse &= collapses(expr, outer, inner);
    });
  }
  return all_collapse;
}

// Whether some reduction or update goes down columns, which lie side by side along this axis.
bool runs_across_reduction(const Network& network, const Stages& stages, const Axis& axis) {
  const auto is_contiguous = [&](const Instruction& access) {
    const std::optional<sym::Linear> linear = sym::linear_in(network.offset(access), axis.index);
    return linear && linear->stride == 1;
  };
  return std::ranges::any_of(stages, [&](const Stage& stage) {
    if (stage.is_update()) return is_contiguous(stage.store());
    const auto first = std::ranges::find(stage.inner, Op::kLoad, &Instruction::op);
    return first != stage.inner.end() && is_contiguous(*first);
  });
}

// From the innermost axis outwards, takes as much as leaves room for two arrays in the near cache.
std::vector<Band> plain_bands(const Network& network, const Stages& stages,
                              const std::vector<Axis>& shared, const loop::TargetInfo& target) {
  std::vector<Band> bands;
  for (const Axis& axis : shared) {
    if (bands.empty() || !can_flatten(network, stages, bands.back().axes.back(), axis)) {
      bands.emplace_back();
    }
    bands.back().axes.push_back(axis);
  }
  Expr room =
      sym::floor_div(target.near_cache_bytes / kFloatBytes / 2, inner_volume(stages, shared));
  for (int i = count_of(bands) - 1; i >= 0; --i) {
    Band& band = bands[i];
    const Expr extent = sym::max(band.extent(), 1);
    const bool is_run = runs_across_reduction(network, stages, band.axes.back());
    band.units =
        network.facts.simplify(sym::min(sym::max(room, is_run ? kLeastContiguousRun : 1), extent));
    room = network.facts.simplify(sym::floor_div(room, extent));
  }
  return bands;
}

// One contraction alone: a block of the right operand stays in cache while strips of rows pass it.
void size_blocks(const Stage& stage, const Expr& batches, const Settings& settings, Band& rows,
                 Band& columns) {
  const Expr strips = sym::max(sym::ceil_div(rows.extent(), rows.unit), 1);
  const Expr row_tiles = sym::ceil_div(strips, kMaxStrips);
  rows.units = sym::max(sym::ceil_div(strips, row_tiles), 1);

  const Expr panel_bytes =
      sym::product(extents(stage.reduced)) * columns.unit * dtype_size(stage.right().dtype);
  const Expr fitting = sym::floor_div(settings.target.cache_bytes / 4, sym::max(panel_bytes, 1));
  const Expr wanted_tiles =
      sym::ceil_div(settings.threads * kItemsPerThread, sym::max(batches * row_tiles, 1));
  const Expr share = sym::floor_div(sym::ceil_div(columns.extent(), columns.unit), wanted_tiles);
  columns.units = sym::clamp(sym::min(fitting, share), 1, kMaxPanels);
}

// An axis that moves a right operand is taken one at a time. The others are the rows.
std::vector<Band> contraction_bands(const Network& network, const Stages& stages,
                                    const std::vector<Axis>& shared, bool has_packed_weights,
                                    const Settings& settings) {
  const loop::TargetInfo& target = settings.target;
  const bool is_alone = stages.size() == 1;
  std::vector<Band> bands;
  Expr batches = 1;
  Band rows{.role = Band::Role::kRows, .unit = target.tile_rows};
  for (const Axis& axis : std::span(shared).first(shared.size() - (is_alone ? 1 : 0))) {
    if (std::ranges::any_of(stages, [&](const Stage& stage) {
          return stage.is_contraction() && right_depends_on(stage, axis.index);
        })) {
      bands.push_back({.axes = {axis}});
      batches = batches * axis.extent;
    } else {
      rows.axes.push_back(axis);
    }
  }
  if (is_alone) {
    Band columns{
        .axes = {shared.back()}, .role = Band::Role::kColumns, .unit = target.panel_columns};
    size_blocks(stages[0], batches, settings, rows, columns);
    bands.push_back(columns);
  } else {
    // Two arrays of whole rows, such as attention's scores and weights, fit in the near cache.
    const Expr strip_bytes = inner_volume(stages, shared) * rows.unit * kFloatBytes * 2;
    rows.units = sym::clamp(sym::floor_div(target.near_cache_bytes, strip_bytes), 1, kMaxStrips);
  }
  // What is packed in the kernel is packed once for all the rows.
  bands.insert(has_packed_weights ? bands.end() - 1 : bands.end(), rows);
  for (Band& band : bands) band.units = network.facts.simplify(band.units);
  return bands;
}

}  // namespace

std::vector<Band> choose_bands(const Network& network, const Stages& stages,
                               const std::vector<Axis>& shared, bool has_packed_weights,
                               const Settings& settings) {
  if (std::ranges::any_of(stages, &Stage::is_contraction)) {
    return contraction_bands(network, stages, shared, has_packed_weights, settings);
  }
  return plain_bands(network, stages, shared, settings.target);
}

}  // namespace frit::fusion
