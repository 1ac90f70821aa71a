// Builds the kernel of one group: tiles the group's loops, and points the accesses at memory or
// scratch.

#include <algorithm>
#include <map>
#include <span>

#include "base/ranges.h"
#include "cpu/schedule/in_place.h"
#include "cpu/schedule/scheduler.h"
#include "cpu/schedule/spreading.h"
#include "cpu/schedule/tiling.h"
#include "fusion/axes.h"
#include "fusion/kernel_buffers.h"
#include "loop/contraction.h"

namespace frit::cpu {
namespace {

using fusion::ArrayTable;
using fusion::Group;
using fusion::PackedWeights;
using fusion::SharedAxis;
using fusion::UnnumberedKernel;
using loop::Axis;
using loop::Instruction;
using loop::Op;
using sym::Symbol;

// A band as two loops: the kernel's loop over the tiles, and each stage's loop inside one tile.
struct Tiled {
  Band band;
  Expr length;                // of a whole tile
  Expr start;                 // of the current tile
  std::optional<Axis> inner;  // none if a tile is one point
  Expr is_current = 1;        // 0 while the kernel's loop is at the tiles of another band

  Expr inside() const { return inner ? Expr(inner->index) : Expr(0); }
  bool has(const Expr& index) const {
    return std::ranges::count(band.axes, index.symbol(), &Axis::index) > 0;
  }
};

class Assembler {
 public:
  Assembler(const StageGraph& stage_graph, const Group& group, const Tuning& tuning, Expr threads,
            ArrayTable& arrays)
      : stage_graph_(stage_graph),
        facts_(stage_graph.facts),
        group_(group),
        tuning_(tuning),
        threads_(std::move(threads)),
        limits_(limits_on_shared_axes(stage_graph, group)),
        buffers_(stage_graph, group, arrays, result_,
                 [this](const Instruction& access, const std::vector<Expr>& stored) {
                   return in_scratch(access, stored);
                 }) {}

  UnnumberedKernel run() {
    std::vector<Stage> stages = stages_on_shared_axes(stage_graph_, group_);
    for (Stage& stage : stages) {
      if (stage.is_contraction()) stage.panel = tile_of(stage, tuning_).columns;
    }
    const auto first = std::ranges::find_if(stages, &Stage::is_contraction);
    if (first != stages.end()) first_panel_ = first->panel;
    const auto as_axis = [](const SharedAxis& axis) { return Axis{axis.indices[0], axis.extent}; };
    has_packed_weights_ =
        stages[0].is_contraction() && !pack_weights(stage_graph_, stages[0]).empty();
    add_bands(choose_bands(stage_graph_, stages, map_to_vector(group_.shared, as_axis),
                           group_.swept, limits_, has_packed_weights_, tuning_, threads_));
    add_lookups();
    for (const Stage& stage : stages) buffers_.declare_result(stage.store());

    for (const Stage& stage : stages) {
      add_member(stage,
                 stage.is_contraction() ? reads_in_place(stage_graph_, stages, stage, rows_) : 0);
    }
    return std::move(result_);
  }

 private:
  // A formula that is worked out for each launch becomes one argument of the kernel.
  Expr as_argument(const Expr& formula) {
    if (formula.constant()) return formula;
    for (const auto& [symbol, known] : result_.derived) {
      if (known == formula) return symbol;
    }
    // Counting down from far above keeps clear of the ids of the variant's own sizes.
    const Symbol symbol{Symbol::Kind::kSize, INT32_MAX - count_of(result_.derived)};
    result_.derived[symbol] = formula;
    return symbol;
  }

  void add_bands(std::span<const Band> bands) {
    while (!bands.empty()) {
      const auto count = bands[0].role == Band::Role::kColumns
                             ? std::ranges::count(bands, Band::Role::kColumns, &Band::role)
                             : 1;
      add_loop(bands.first(count));
      bands = bands.subspan(count);
    }
  }

  Expr tile_length(const Band& band) { return as_argument(band.units) * band.unit; }
  Expr tile_count(const Band& band) { return sym::ceil_div(band.extent(), tile_length(band)); }

  // Adds one outer loop, which takes the tiles of each of the bands in turn.
  void add_loop(std::span<const Band> bands) {
    if (bands[0].role == Band::Role::kRows) {
      pack_level_ = count_of(result_.kernel.outer);
      rows_ = bands[0].extent();
    }
    Expr tiles;
    for (const Band& band : bands) tiles = tiles + tile_count(band);
    Expr tile;
    if (tiles != 1) {
      result_.kernel.outer.push_back({facts_.new_index(tiles), tiles});
      tile = result_.kernel.outer.back().index;
    }
    for (const Band& band : bands) {
      Tiled tiled{.band = band, .length = tile_length(band)};
      tiled.start = tiled.length * (&band == &bands.front() ? tile : sym::max(tile, 0));
      if (&band != &bands.front()) tiled.is_current = sym::indicator(sym::at_least(tile, 0));
      tile = tile - tile_count(band);
      if (&band != &bands.back()) {
        tiled.is_current = tiled.is_current * sym::indicator(sym::less(tile, 0));
      }
      for (Axis& axis : tiled.band.axes) axis.extent = limits_.length(axis);
      Expr left = tiled.band.extent() - tiled.start;
      const bool is_limited = tiled.band.extent() != band.extent();
      if (is_limited && tiles != 1 && limits_.are_uniform()) left = spread(tiled, tiles);
      if (tiled.length != 1 || band.role != Band::Role::kPlain || is_limited) {
        const Expr inside = facts_.simplify(is_limited ? sym::clamp(left, 0, tiled.length)
                                                       : sym::min(tiled.length, left));
        tiled.inner = Axis{facts_.new_index(inside), inside};
      }
      tiles_.push_back(std::move(tiled));
    }
  }

  // Moves the band's tile to the item's share of the points that the limits leave, and gives the
  // share's length.
  Expr spread(Tiled& tiled, const Expr& tiles) {
    SpreadTile share = spread_tile({.tile = result_.kernel.outer.back().index,
                                    .count = tiles,
                                    .units = as_argument(tiled.band.units),
                                    .unit = tiled.band.unit},
                                   tiled.band.extent(), threads_, facts_);
    spreadings_.push_back(std::move(share.lookup));
    tiled.start = share.start;
    return share.length;
  }

  // The lookups of single points come first, since they decide which rows a tile has.
  void add_lookups() {
    const int level = count_of(result_.kernel.outer);
    const auto add = [&](const fusion::Lookup& lookup) {
      std::vector<Axis> rows;
      for (const Tiled& tiled : tiles_) {
        const auto moves = [&](const Axis& axis) { return lookup.load.depends_on(axis.index); };
        if (tiled.inner && std::ranges::any_of(tiled.band.axes, moves))
          rows.push_back(*tiled.inner);
      }
      Stage stage = lookup_stage(lookup, std::move(rows), facts_);
      buffers_.place_accesses(stage, {});
      add_stage(std::move(stage), level);
    };
    for (const fusion::Lookup& lookup : limits_.lookups) {
      if (!lookup.over_tile) add(lookup);
    }
    for (Stage& stage : spreadings_) add_stage(std::move(stage), level);
    for (const fusion::Lookup& lookup : limits_.lookups) {
      if (lookup.over_tile) add(lookup);
    }
  }

  // A contraction that reads its right operand in place for some sizes only becomes two stages, of
  // which each launch runs one.
  void add_member(Stage stage, const Expr& in_place) {
    const int level = count_of(result_.kernel.outer);
    stage.condition = as_argument((1 - in_place) * stage.condition);
    if (in_place != 0) {
      Stage direct = stage;
      direct.panel = 0;
      direct.condition = 1 - stage.condition;
      buffers_.place_accesses(direct, {});
      add_stage(std::move(direct), level);
    }
    if (in_place == 1) return;
    place_accesses(stage);
    add_stage(std::move(stage), level);
  }

  const Tiled* band_of(const Expr& index) const {
    const auto found =
        std::ranges::find_if(tiles_, [&](const Tiled& each) { return each.has(index); });
    return found == tiles_.end() ? nullptr : &*found;
  }

  // Scratch holds one tile of a value, in the value's own layout.
  fusion::ScratchPlace in_scratch(const Instruction& access,
                                  const std::vector<Expr>& stored) const {
    const graph::Value& value = stage_graph_.graph[access.ref];
    Expr size = 1;
    Expr offset;
    for (const int axis : value.axis_order()) {
      const Tiled* tiled = band_of(stored[axis]);
      if (tiled != nullptr && stored[axis] != tiled->band.axes.back().index) continue;
      const Expr extent = tiled != nullptr ? tiled->length : value.type.shape[axis];
      size = size * extent;
      offset = (offset * extent) + (tiled != nullptr ? tiled->inside() : access.index[axis]);
    }
    return {size, offset};
  }

  // Points the stage's accesses at buffers of the kernel, in place of values of the graph.
  void place_accesses(Stage& stage) {
    const std::map<int, PackedWeights> packed = pack_weights(stage_graph_, stage);
    const bool needs_panels = stage.is_contraction() && !is_panel_already(stage_graph_, stage);
    const bool has_weights = stage.is_contraction() && stage_graph_.has_weights(stage);
    buffers_.place_accesses(stage, packed);
    if (!needs_panels) return;
    if (!has_weights) {
      replace_right_operand(stage, in_panels(right_operand(stage), stage.reduced, stage));
      return;
    }
    for (const int id : right_loads(stage)) {
      const auto depth = fusion::panel_depth(stage, stage.inner[id]);
      if (depth && !packed.contains(id))
        stage.inner[id] = in_panels({stage.inner[id]}, *depth, stage);
    }
  }

  // Adds a stage that puts the last value of `body` into panels, at the level above the rows, and
  // gives the load from those panels. Beside packed weights the columns move faster than the rows,
  // so the new stage then runs for every item.
  Instruction in_panels(loop::Body body, const std::vector<Axis>& depth, const Stage& contraction) {
    const Axis& column = contraction.axes.back();
    const Tiled* tiled = band_of(column.index);
    const Expr columns = tiled != nullptr ? tiled->length : column.extent;
    const Expr offset = fusion::panel_offset(
        depth, tiled != nullptr ? tiled->inside() : column.index, contraction.panel);
    const DType dtype = body.back().dtype;
    const int buffer = buffers_.add_scratch(
        dtype, fusion::panel_elements(depth, columns, contraction.panel) * contraction.condition);

    body.push_back({.op = Op::kStore,
                    .dtype = dtype,
                    .operands = {count_of(body) - 1, loop::kNone, loop::kNone},
                    .ref = buffer,
                    .index = {offset}});
    Stage copy{.axes = depth, .body = std::move(body), .condition = contraction.condition};
    copy.axes.push_back(column);
    add_stage(std::move(copy), has_packed_weights_ ? count_of(result_.kernel.outer) : pack_level_);
    return {.op = Op::kLoad, .dtype = dtype, .ref = buffer, .index = {offset}};
  }

  // Each band's inner loop stands where the last of the band's axes stood.
  std::vector<Axis> tiled_axes(const Stage& stage) const {
    std::vector<Axis> axes;
    for (const Axis& axis : stage.axes) {
      const Tiled* tiled = band_of(axis.index);
      if (tiled == nullptr) {
        axes.push_back(axis);
      } else if (tiled->inner && axis.index == tiled->band.axes.back().index) {
        axes.push_back(*tiled->inner);
      }
    }
    // A contraction has rows even if there is only ever one.
    if (stage.is_contraction() && axes.size() == 1) {
      axes.insert(axes.begin(), {facts_.new_index(1), 1});
    }
    return axes;
  }

  void add_stage(Stage stage, int level) {
    if (const Tiled* tiled = stage.axes.empty() ? nullptr : band_of(stage.axes.back().index)) {
      stage.condition = stage.condition * tiled->is_current;
    }
    stage.axes = tiled_axes(stage);
    stage.level = level;
    // What is packed once for several tiles has to suit each of them.
    const bool is_for_one_tile = level == count_of(result_.kernel.outer);
    apply_limits(stage, is_for_one_tile ? limits_ : limits_.without_loose(), first_panel_, facts_);
    for_each_expr(stage, [&](Expr& expr) {
      for (const Tiled& tiled : tiles_) {
        expr = fusion::at_position(expr, tiled.band.axes,
                                   tiled.band.first() + tiled.start + tiled.inside());
      }
      expr = facts_.simplify(expr);
    });
    fusion::merge_inner_loops(stage, facts_);
    result_.kernel.stages.push_back(std::move(stage));
  }

  const StageGraph& stage_graph_;
  sym::Facts& facts_;
  const Group& group_;
  const Tuning& tuning_;
  Expr threads_;
  fusion::Limits limits_;
  UnnumberedKernel result_;
  fusion::KernelBuffers buffers_;
  std::vector<Tiled> tiles_;
  std::vector<Stage> spreadings_;
  int64_t first_panel_ = 1;  // a loose limit cuts the first contraction's columns between panels
  Expr rows_;                // how many rows share a right operand
  int pack_level_ = 0;
  bool has_packed_weights_ = false;
};

}  // namespace

UnnumberedKernel CpuScheduler::schedule(const StageGraph& stage_graph, const Group& group,
                                        const Expr& threads, ArrayTable& arrays) const {
  return Assembler(stage_graph, group, tuning_, threads, arrays).run();
}

}  // namespace frit::cpu
