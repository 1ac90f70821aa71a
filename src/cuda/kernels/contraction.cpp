// The mapping in which each block computes one tile of a contraction. The operands' tiles pass
// through a pipeline in shared memory. The finished sums pass through shared memory too, so that
// the epilogue is one loop, whose stores run as the result's memory does.
#include <algorithm>
#include <array>

#include "base/checked.h"
#include "cuda/kernels/mapping.h"
#include "cuda/kernels/runs.h"
#include "cuda/kernels/sums.h"

namespace frit::cuda {
namespace {

struct Blocking {
  /// A tile is square.
  int side = 0;
  /// The part of a tile that one warp computes.
  int warp_rows = 0;
  int warp_columns = 0;
  int depth_bytes = 0;
  int slots = 0;
  /// With fewer blocks, a smaller tile is better.
  int64_t least_blocks = 0;
  /// Whether there are registers for a second set of sums, which keeps a deep float sum from
  /// drifting.
  bool has_totals = false;
  /// Whether a warp past the result's edge skips its products, which are of zeros. In the largest
  /// tile that test would make ptxas spill registers for sm_90.
  bool skips_idle_warps = true;

  int threads() const { return side / warp_rows * (side / warp_columns) * kWarpThreads; }
};

// The large GPUs have 108 to 132 multiprocessors.
constexpr int64_t kBusyBlocks = 96;

// A smaller tile computes less while a copy is under way, and so takes more depth at each step.
constexpr std::array kBlockings{
    Blocking{.side = 128,
             .warp_rows = 64,
             .warp_columns = 32,
             .depth_bytes = 64,
             .slots = 4,
             .least_blocks = kBusyBlocks,
             .skips_idle_warps = false},
    Blocking{.side = 64,
             .warp_rows = 32,
             .warp_columns = 32,
             .depth_bytes = 128,
             .slots = 3,
             .least_blocks = kBusyBlocks,
             .has_totals = true},
    Blocking{.side = 32,
             .warp_rows = 16,
             .warp_columns = 16,
             .depth_bytes = 256,
             .slots = 3,
             .least_blocks = 1,
             .has_totals = true},
};

// The most terms that a float32 sum takes with no second set of sums.
constexpr int64_t kMaxPlainDepth = 8192;
// Otherwise the sums move to their totals after so many steps, which have about a thousand terms.
constexpr int64_t kStepsPerTotal = 16;
// With fewer rows or columns a tile would be nearly empty, and summing each element apart is
// faster.
constexpr int64_t kLeastSide = 3;

class TileMapping : public Mapping {
 public:
  TileMapping(const loop::Kernel& kernel, const Blocking& blocking)
      : kernel_(kernel),
        stage_(kernel_.stages[0]),
        blocking_(blocking),
        left_(Factor::left_of(stage_, stage_.axes[0])),
        right_(Factor::right_of(stage_)),
        sum_type_(stage_.inner[stage_.product()].type()),
        blocks_(sym::product(extents(kernel.outer)) * tiles_along(left_) * tiles_along(right_)) {
    const int64_t size = dtype_size(left_.dtype);
    const int64_t whole = std::clamp<int64_t>(left_.depth_extent().constant().value_or(INT32_MAX),
                                              1, blocking.depth_bytes / size);
    const auto depth = static_cast<int>(round_up(whole, kDepthStepBytes / size));
    left_tile_ = left_.tile(blocking.side, depth);
    right_tile_ = right_.tile(blocking.side, depth);
    const std::optional<sym::Linear> along_row =
        sym::linear_in(stage_.store().index[0], right_.across.index);
    result_tile_ = {sum_type_, blocking.side, blocking.side, !along_row || along_row->stride == 1};

    // A tile is more than half full, unless it is the smallest.
    const int64_t least_side = blocking.least_blocks == 1 ? kLeastSide : (blocking.side / 2) + 1;
    margins_ = {left_.across.extent - least_side, right_.across.extent - least_side,
                blocks_ - blocking.least_blocks, INT32_MAX - blocks_};
    if (is_float(sum_type_) && !blocking.has_totals)
      margins_.push_back(kMaxPlainDepth - left_.depth_extent());
  }

  /// Whether any sizes could suit the mapping. The largest tile has no registers for 64-bit sums.
  bool is_of_use() const {
    const auto is_negative = [](const Expr& margin) { return sym::Facts().range(margin).high < 0; };
    return std::ranges::none_of(margins_, is_negative) &&
           (blocking_.has_totals || dtype_size(sum_type_) == 4);
  }

  // Two blocks of the largest tile leave each thread 128 registers. That is enough only for matrix
  // instructions, on operands that need no decoding and no arithmetic on a window's position.
  Emitter::Bounds bounds() const override {
    const bool is_narrow = stage_.precision || is_dot(stage_.inner[stage_.product()].op);
    const bool is_plain = stage_.reduced.size() == 1 && right_.body.size() == 1;
    const bool has_room = blocking_.has_totals || (is_narrow && is_plain);
    return {blocking_.threads(), has_room ? 2 : 1};
  }

  std::optional<Geometry> geometry(const sym::Bindings& sizes) const override {
    if (std::ranges::any_of(margins_,
                            [&](const Expr& margin) { return sym::evaluate(margin, sizes) < 0; }))
      return std::nullopt;
    return Geometry{.blocks = sym::evaluate(blocks_, sizes),
                    .shared_bytes = std::max(blocking_.slots * slot_bytes(), result_tile_.bytes())};
  }

  void emit(Emitter& e) const override {
    Scope scope(e, kernel_);
    const Axis row_tile = scope.new_axis(tiles_along(left_));
    const Axis column_tile = scope.new_axis(tiles_along(right_));
    std::vector<Axis> grid = kernel_.outer;
    grid.insert(grid.end(), {row_tile, column_tile});
    scope.bind_point(grid, e.block());
    const Corner tile{scope.evaluate(Expr(row_tile.index) * blocking_.side),
                      scope.evaluate(Expr(column_tile.index) * blocking_.side)};

    const Value warp = e.thread() >> 5;
    const Value warps_in_row = e.number(blocking_.side / blocking_.warp_columns);
    const Corner own{warp / warps_in_row * e.number(blocking_.warp_rows),
                     (warp & (warps_in_row - e.number(1))) * e.number(blocking_.warp_columns)};
    const PlacedTile results = PlacedTile::at_offset(result_tile_, e.number(0), e);
    multiply(scope, tile, own).store(results.from(own.row, own.column));
    e.barrier();
    emit_epilogue(scope, tile, results);
  }

 private:
  // A first row and a first column: int64s for a tile, and int32s for a warp's part of a tile.
  struct Corner {
    Value row;
    Value column;
  };

  Expr tiles_along(const Factor& factor) const {
    return sym::ceil_div(factor.across.extent, blocking_.side);
  }
  int slot_bytes() const { return left_tile_.bytes() + right_tile_.bytes(); }

  Value warp_has_work(Scope& scope, const Corner& tile, const Corner& own) const {
    Emitter& e = scope.emitter();
    if (!blocking_.skips_idle_warps) return e.constant(Scalar::highest(DType::kBool));
    return (tile.row + e.convert(own.row, DType::kInt64) < scope.evaluate(left_.across.extent)) &
           (tile.column + e.convert(own.column, DType::kInt64) <
            scope.evaluate(right_.across.extent));
  }

  Sums multiply(Scope& scope, const Corner& tile, const Corner& own) const {
    Emitter& e = scope.emitter();
    const auto left_in = [&](Value slot) {
      return PlacedTile::at_offset(left_tile_, slot * e.number(slot_bytes()), e);
    };
    const auto right_in = [&](Value slot) {
      return PlacedTile::at_offset(
          right_tile_, (slot * e.number(slot_bytes())) + e.number(left_tile_.bytes()), e);
    };
    const auto fill = [&](Value slot, Value step) {
      const Value depth = step * e.integer(left_tile_.depth);
      fill_tile(scope, left_, left_in(slot), tile.row, depth, blocking_.threads());
      fill_tile(scope, right_, right_in(slot), tile.column, depth, blocking_.threads());
    };

    const Expr steps = sym::ceil_div(left_.depth_extent(), left_tile_.depth);
    Sums sums(e, sum_type_, blocking_.warp_rows, blocking_.warp_columns);
    std::optional<Sums> totals;
    if (is_float(sum_type_) && blocking_.has_totals &&
        !scope.facts().proves(sym::at_most(steps, kStepsPerTotal))) {
      totals.emplace(e, sum_type_, blocking_.warp_rows, blocking_.warp_columns);
    }
    const auto move_to_totals = [&] {
      sums.for_each([&](int i, int j) {
        totals->set(i, j, totals->get(i, j) + sums.get(i, j));
        sums.set(i, j, sums.get(i, j).like(0));
      });
    };
    const Value has_work = warp_has_work(scope, tile, own);
    const auto use = [&](Value slot, Value step) {
      e.branch(has_work, [&] {
        sums.add_products(stage_.inner[stage_.product()].op,
                          left_in(slot).from(own.row, e.number(0)),
                          right_in(slot).from(own.column, e.number(0)));
      });
      if (totals)
        e.branch(equal(step & e.integer(kStepsPerTotal - 1), e.integer(kStepsPerTotal - 1)),
                 move_to_totals);
    };
    run_pipeline(scope, blocking_.slots, scope.evaluate(steps), fill, use);
    if (!totals) return sums;
    move_to_totals();
    return *totals;
  }

  void emit_epilogue(Scope& scope, const Corner& tile, const PlacedTile& results) const {
    Emitter& e = scope.emitter();
    const bool has_row_lines = results.has_depth_lines;
    const Axis& lines = has_row_lines ? left_.across : right_.across;
    const Axis& along = has_row_lines ? right_.across : left_.across;
    const Value first_line = has_row_lines ? tile.row : tile.column;
    const Value first_in_line = has_row_lines ? tile.column : tile.row;
    const int width = run_width(std::array{&stage_.body}, along);
    const Value runs_in_line = e.number(blocking_.side / width);
    scope.for_steps(
        e.thread(), e.number(blocking_.side) * runs_in_line, e.number(blocking_.threads()),
        [&](Value position) {
          const Value own_line = position / runs_in_line;
          const Value line = first_line + e.convert(own_line, DType::kInt64);
          const Value number = (first_in_line / e.integer(width)) +
                               e.convert(position - (own_line * runs_in_line), DType::kInt64);
          const auto finish = [&](const Run& run) {
            const Value in_line =
                e.convert(scope.evaluate(run.first) - first_in_line, DType::kInt32);
            const Values sums = e.load_aligned(
                e.offset(results.start, (own_line * e.number(results.pitch())) + in_line),
                run.width);
            emit_body(scope, stage_.body, {.run = run, .accumulators = {&sums, 1}});
          };
          scope.bind(lines.index, line);
          e.branch((line < scope.evaluate(lines.extent)) &
                       (number * e.integer(width) < scope.evaluate(along.extent)),
                   [&] { visit_run(scope, along, width, number, finish); });
        });
  }

  loop::Kernel kernel_;
  const loop::Stage& stage_;
  Blocking blocking_;
  Factor left_;
  Factor right_;
  DType sum_type_;
  Expr blocks_;
  Tile left_tile_;
  Tile right_tile_;
  Tile result_tile_;
  /// The mapping suits the sizes at which none of these is negative.
  std::vector<Expr> margins_;
};

}  // namespace

std::vector<MappingPtr> map_to_tiles(const loop::Kernel& kernel) {
  std::vector<MappingPtr> mappings;
  for (const Blocking& blocking : kBlockings) {
    auto mapping = std::make_unique<TileMapping>(kernel, blocking);
    if (mapping->is_of_use()) mappings.push_back(std::move(mapping));
  }
  return mappings;
}

}  // namespace frit::cuda
