#include "cpu/schedule/tiling.h"

#include <algorithm>

#include "base/ranges.h"
#include "cpu/schedule/in_place.h"
#include "fusion/axes.h"
#include "loop/contraction.h"
#include "loop/unrolling.h"

namespace frit::cpu {
namespace {

using fusion::collapses;
using loop::Axis;
using loop::Instruction;
using loop::Op;
using Stages = std::vector<Stage>;

constexpr int64_t kFloatBytes = 4;
// A tile that is cut across the direction of memory still takes a few cache lines of each row.
constexpr int64_t kLeastContiguousRun = 64;
// A transposing map meets a new page with each run, so its runs are longer.
constexpr int64_t kLeastTransposedRun = 256;
// A tile of windows has a few whole blocks of neighbours.
constexpr int64_t kLeastWindowRun = int64_t{4} * kWindowNeighbours;
// A map takes an innermost axis of up to this many points whole.
constexpr int64_t kMaxWholeRun = 4096;
// Enough strips of rows to hide fetching a block of weights behind the arithmetic on it.
constexpr int64_t kMaxStrips = 32;
// Past this many panels the left operand is reused enough, and wider tiles only balance worse.
constexpr int64_t kMaxPanels = 16;
// With this many items each, threads that are held up for a moment finish together anyway.
constexpr int64_t kItemsPerThread = 4;
// With a strip for every so many elements of a head, a tile's scores take a tenth of the memory
// that the keys do.
constexpr int64_t kHeadSizeForStrip = 128;
// A packed head pays for this many times as many strips. A head that is read in place does not.
constexpr int64_t kPackedStripFactor = 8;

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

bool can_flatten(const StageGraph& stage_graph, const Stages& stages, const Axis& outer,
                 const Axis& inner) {
  bool all_collapse = true;
  for (const Stage& stage : stages) {
    for_each_instruction(stage, [&](const Instruction& instruction) {
      if (instruction.index.empty()) return;
      const Expr expr =
          instruction.is_access() ? stage_graph.offset(instruction) : instruction.index[0];
      all_collapse &= collapses(expr, outer, inner);
    });
  }
  return all_collapse;
}

// What a stage wants a tile's length on this axis to be a multiple of, so that the stage reads and
// writes whole runs of memory.
int64_t wanted_run(const StageGraph& stage_graph, const Stage& stage, const Axis& axis) {
  const auto is_along = [&](const Instruction& access) {
    return stage_graph.is_contiguous(access, axis.index);
  };
  if (stage.kind == Stage::Kind::kReduce) {  // down columns that lie side by side
    const auto first = std::ranges::find(stage.inner, Op::kLoad, &Instruction::op);
    return first != stage.inner.end() && is_along(*first) ? kLeastContiguousRun : 1;
  }
  if (is_along(stage.store())) return kLeastContiguousRun;
  const auto is_transposed = [&](const Instruction& load) {
    return load.op == Op::kLoad && is_along(load) && load.depends_on(stage.axes.back().index);
  };
  return !stage.is_update() && std::ranges::any_of(stage.body, is_transposed) ? kLeastTransposedRun
                                                                              : 1;
}

// Grows a tile from the innermost axis outwards, until the tile takes an eighth of the near cache.
// With so small a tile, the stages take short turns, and memory is fetched while the stages
// compute.
std::vector<Band> plain_bands(const StageGraph& stage_graph, const Stages& stages,
                              const std::vector<Axis>& shared, int swept,
                              const fusion::Limits& limits, const Tuning& tuning) {
  std::vector<Band> bands;
  if (swept > 0)
    bands.push_back({.axes = {shared.begin(), shared.begin() + swept}, .swept = swept});
  const bool are_rows_apart = swept == 2 && !can_flatten(stage_graph, stages, shared[0], shared[1]);
  for (const Axis& axis : std::span(shared).subspan(swept)) {
    const bool is_limited = limits.length(axis) != axis.extent;
    if (bands.empty() || is_limited || (bands.size() == 1 && are_rows_apart) ||
        !can_flatten(stage_graph, stages, bands.back().axes.back(), axis)) {
      bands.emplace_back();
    }
    bands.back().axes.push_back(axis);
  }
  const Expr volume = inner_volume(stages, shared);
  // Neighbouring windows share their loads, so a window stage that is alone in its group gets whole
  // rows, and takes no turns.
  const bool takes_rows =
      stages.size() == 1 && (stages[0].is_window || is_short_reduction(stages[0]));
  const int64_t bytes = takes_rows ? tuning.cache_bytes : tuning.near_cache_bytes / 8;
  Expr room = sym::floor_div(bytes / kFloatBytes, volume);
  for (int i = count_of(bands) - 1; i >= 0; --i) {
    Band& band = bands[i];
    const Expr extent = sym::max(band.extent(), 1);
    int64_t run = 1;
    for (const Stage& stage : stages) {
      // A stage on one value of each row, such as its mean, does not count.
      if (stage.reduced.empty() && stage.axes.size() == shared.size() && volume != 1) continue;
      run = std::max(run, wanted_run(stage_graph, stage, band.axes.back()));
    }
    if (stages[0].is_window) {
      const int from_inside = count_of(bands) - i;
      run = from_inside == 1 ? kLeastContiguousRun : from_inside == 2 ? kLeastWindowRun : 1;
    }
    band.units = stage_graph.facts.simplify(sym::min(sym::align(sym::max(room, 1), run), extent));
    // A Concat or a Pad changes operands at known points only of an axis that is whole.
    if (run > 1 && i + 1 == count_of(bands) && band.axes.size() == 1 && bands.size() > 1 &&
        extent.constant().value_or(INT64_MAX) <= kMaxWholeRun && volume == 1) {
      band.units = extent;
    }
    room = stage_graph.facts.simplify(sym::floor_div(room, extent));
  }
  return bands;
}

// Sizes the tiles of contractions whose columns are cut too. A block of the right operand stays in
// cache while strips of rows pass the block.
void size_blocks(const StageGraph& stage_graph, const Stages& stages, const Expr& batches,
                 const Tuning& tuning, const Expr& threads, Band& rows,
                 std::vector<Band>& columns) {
  const Expr strips = sym::max(sym::ceil_div(rows.extent(), rows.unit), 1);
  const Expr row_tiles = sym::ceil_div(strips, kMaxStrips);
  rows.units = sym::max(sym::ceil_div(strips, row_tiles), 1);

  const Stage& stage = stages[0];
  const Expr panel_bytes =
      sym::product(extents(stage.reduced)) * stage.panel * dtype_size(stage.right().dtype);
  // An operand that is read in place is cut along its depth, and wants long runs of columns.
  const Expr fitting =
      sym::max(sym::floor_div(tuning.cache_bytes / 8, sym::max(panel_bytes, 1)),
               reads_in_place(stage_graph, stages, stage, rows.extent()) * kMaxPanels);
  const Expr wanted_tiles =
      sym::ceil_div(threads * kItemsPerThread, sym::max(batches * row_tiles, 1));
  Expr panels;
  for (const Band& band : columns) panels = panels + sym::ceil_div(band.extent(), band.unit);
  const Expr share = sym::floor_div(panels, wanted_tiles);
  for (Band& band : columns) band.units = sym::clamp(sym::min(fitting, share), 1, kMaxPanels);
}

// A contraction that is alone has its columns cut into tiles, and so do projections. Any other
// group takes whole rows.
std::vector<Band> column_bands(const StageGraph& stage_graph, const Stages& stages) {
  std::vector<Band> bands;
  if (stages.size() > 1 && !(stages[0].is_contraction() && stage_graph.has_weights(stages[0]))) {
    return bands;
  }
  for (const Stage& stage : stages) {
    const Axis& column = stage.axes.back();
    if (!bands.empty() && bands.back().axes[0].index == column.index) continue;
    bands.push_back({.axes = {column}, .role = Band::Role::kColumns, .unit = stage.panel});
  }
  return bands;
}

// The fewest strips that a tile of attention should have, or 0 if its heads are known to be small.
Expr strips_for_head(const StageGraph& stage_graph, const Stages& stages, const Band& rows) {
  const Stage& scores = *std::ranges::find_if(stages, &Stage::is_contraction);
  const Expr is_packed = 1 - reads_in_place(stage_graph, stages, scores, rows.extent());
  return sym::floor_div(head_size(stages, stage_graph.facts), kHeadSizeForStrip) *
         sym::max(is_packed * kPackedStripFactor, 1);
}

// An axis that moves a right operand is taken one point at a time. The other shared axes are the
// rows, except for columns that are cut.
std::vector<Band> contraction_bands(const StageGraph& stage_graph, const Stages& stages,
                                    const std::vector<Axis>& shared, int swept,
                                    const fusion::Limits& limits, bool has_packed_weights,
                                    const Tuning& tuning, const Expr& threads) {
  std::vector<Band> columns = column_bands(stage_graph, stages);
  std::vector<Band> bands;
  Expr batches = 1;
  Band rows{.role = Band::Role::kRows, .swept = swept};
  for (const Stage& stage : stages) {
    if (stage.is_contraction()) rows.unit = std::max(rows.unit, tile_of(stage, tuning).rows);
  }
  for (const Axis& axis : shared) {
    if (!columns.empty() && axis.index == columns[0].axes[0].index) continue;
    if (limits.pins(axis.index) || std::ranges::any_of(stages, [&](const Stage& stage) {
          return stage.is_contraction() && right_depends_on(stage, axis.index);
        })) {
      bands.push_back({.axes = {axis}});
      batches = batches * axis.extent;
    } else {
      rows.axes.push_back(axis);
    }
  }
  if (!columns.empty()) {
    size_blocks(stage_graph, stages, batches, tuning, threads, rows, columns);
  } else {
    // Two arrays of whole rows, such as attention's scores and weights, fit in the near cache. But
    // large heads come from afar, and need more rows to pay for that.
    const Expr strip_bytes = inner_volume(stages, shared) * rows.unit * kFloatBytes * 2;
    const Expr least = strips_for_head(stage_graph, stages, rows);
    rows.units = sym::clamp(sym::max(sym::floor_div(tuning.near_cache_bytes, strip_bytes), least),
                            1, kMaxStrips);
  }
  // What is packed in the kernel is packed once for all the rows.
  if (has_packed_weights) bands.push_back(rows);
  bands.insert(bands.end(), columns.begin(), columns.end());
  if (!has_packed_weights) bands.push_back(rows);
  for (Band& band : bands) band.units = stage_graph.facts.simplify(band.units);
  return bands;
}

}  // namespace

Tile tile_of(const Stage& contraction, const Tuning& tuning) {
  return tuning.tile_for(contraction.axes.back().extent.constant());
}

std::vector<Band> choose_bands(const StageGraph& stage_graph, const Stages& stages,
                               const std::vector<Axis>& shared, int swept,
                               const fusion::Limits& limits, bool has_packed_weights,
                               const Tuning& tuning, const Expr& threads) {
  if (std::ranges::any_of(stages, &Stage::is_contraction)) {
    return contraction_bands(stage_graph, stages, shared, swept, limits, has_packed_weights, tuning,
                             threads);
  }
  return plain_bands(stage_graph, stages, shared, swept, limits, tuning);
}

}  // namespace frit::cpu
