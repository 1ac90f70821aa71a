// The mapping in which no thread needs another: maps, windows, scans and scatters.
#include <algorithm>

#include "base/ranges.h"
#include "codegen/arithmetic.h"
#include "cuda/kernels/mapping.h"
#include "cuda/kernels/runs.h"
#include "loop/unrolling.h"

namespace frit::cuda {
namespace {

using loop::Instruction;
using loop::Op;
using loop::Stage;

// A block that transposes covers 64 rows of 4 runs. Its stores then fill whole sectors of 32 bytes,
// and what one warp leaves of a cache line that it loads, the block's other warps take.
constexpr int64_t kTransposedRows = 64;
constexpr int64_t kTransposedRuns = 4;
constexpr int kLoneThreads = kTransposedRows * kTransposedRuns;

// The position of the load to which an update only adds an integer. Such sums are the same in any
// order, so all the update's points can run at once.
std::optional<int> find_counter(const Stage& update) {
  const Instruction& store = update.store();
  const Instruction& sum = update.body[store.operands[0]];
  if (sum.op != Op::kAdd || is_float(store.dtype) || dtype_size(store.dtype) < 4)
    return std::nullopt;
  const int counter = sum.operands[0];
  const Instruction& load = update.body[counter];
  const auto reads_result = [&](const Instruction& each) {
    return each.op == Op::kLoad && each.ref == store.ref;
  };
  int uses = 0;
  for (const Instruction& each : update.body) {
    uses += static_cast<int>(std::ranges::count(each.operands, counter) +
                             std::ranges::count(each.operands, store.operands[0]));
  }
  const bool only_adds = reads_result(load) && load.index == store.index &&
                         load.operands[0] == loop::kNone && uses == 2 &&
                         std::ranges::count_if(update.body, reads_result) == 1;
  return only_adds ? std::optional(counter) : std::nullopt;
}

class ThreadMapping : public Mapping {
 public:
  explicit ThreadMapping(loop::Kernel kernel) : kernel_(std::move(kernel)) {
    Stage& first = kernel_.stages[0];
    if (const std::optional<int> counter = first.is_update() ? find_counter(first) : std::nullopt) {
      Instruction& load = first.body[*counter];
      load = {.dtype = load.dtype, .literal = Scalar::from_integer(load.dtype, 0)};
      kernel_.outer.insert(kernel_.outer.begin(), first.reduced.begin(), first.reduced.end());
      first.reduced.clear();
      first.kind = Stage::Kind::kMap;
      adds_ = true;
    }
    if (!kernel_.outer.empty() && !first.is_update()) choose_runs();
    count_ = rows_ == loop::kNone ? Runs(kernel_.outer, width_).count()
                                  : sym::product(tiled_extents()) * kLoneThreads;
  }

  Emitter::Bounds bounds() const override { return {kLoneThreads}; }

  std::optional<Geometry> geometry(const sym::Bindings& sizes) const override {
    const int64_t blocks = ((sym::evaluate(count_, sizes) - 1) / kLoneThreads) + 1;
    return Geometry{.blocks = std::clamp<int64_t>(blocks, 1, kMaxLoopingBlocks)};
  }

  void emit(Emitter& e) const override {
    Scope scope(e, kernel_);
    for (int id = 0; id < count_of(kernel_.buffers); ++id) {
      if (kernel_.buffers[id].role == loop::Buffer::Role::kScratch)
        scope.keep_in_registers(id, width_);
    }
    const auto run_stages = [&](const Run& run) {
      for (const Stage& stage : kernel_.stages) emit_stage(scope, stage, run);
    };
    const Value count = scope.evaluate(count_);
    const Value size = e.integer(kLoneThreads);
    scope.for_steps(e.block() * size, count, e.block_count() * size, [&](Value first) {
      scope.exit_if_stopped();
      if (rows_ != loop::kNone) return visit_transposed(scope, first / size, run_stages);
      const Value position = first + e.convert(e.thread(), DType::kInt64);
      e.branch(position < count,
               [&] { Runs(kernel_.outer, width_).visit(scope, position, run_stages); });
    });
  }

 private:
  void choose_runs() {
    std::vector<const loop::Body*> bodies;
    for (const Stage& stage : kernel_.stages)
      bodies.insert(bodies.end(), {&stage.inner, &stage.body});
    const Axis& last = kernel_.outer.back();
    width_ = run_width(bodies, last);
    for (int axis = 0; axis + 1 < count_of(kernel_.outer); ++axis) {
      const auto& [index, extent] = kernel_.outer[axis];
      const auto is_transposed = [&, across = index](const Instruction& access) {
        return is_along(access, across) && access.depends_on(last.index) &&
               !is_along(access, last.index);
      };
      const auto transposes = [&](const loop::Body* body) {
        return std::ranges::any_of(*body, is_transposed);
      };
      const bool fills_tiles = extent.constant().value_or(INT64_MAX) >= kTransposedRows / 2;
      if (fills_tiles && std::ranges::any_of(bodies, transposes)) rows_ = axis;
    }
  }

  std::vector<Expr> tiled_extents() const {
    std::vector<Expr> counts = extents(kernel_.outer);
    counts[rows_] = sym::ceil_div(counts[rows_], kTransposedRows);
    counts.back() = sym::ceil_div(counts.back(), kTransposedRuns * width_);
    return counts;
  }

  void visit_transposed(Scope& scope, Value tile, const RunVisitor& visit) const {
    Emitter& e = scope.emitter();
    const std::vector<Expr> counts = tiled_extents();
    std::vector<Axis> tiles = kernel_.outer;
    tiles[rows_] = scope.new_axis(counts[rows_]);
    tiles.back() = scope.new_axis(counts.back());
    scope.bind_point(tiles, tile);
    const Symbol thread = scope.name(e.thread(), kLoneThreads);
    const Value row = scope.evaluate((Expr(tiles[rows_].index) * kTransposedRows) +
                                     sym::floor_div(thread, kTransposedRuns));
    const Value run = scope.evaluate((Expr(tiles.back().index) * kTransposedRuns) +
                                     sym::mod(thread, kTransposedRuns));
    const Axis& rows = kernel_.outer[rows_];
    const Axis& last = kernel_.outer.back();
    scope.bind(rows.index, row);
    e.branch((row < scope.evaluate(rows.extent)) &
                 (run * e.integer(width_) < scope.evaluate(last.extent)),
             [&] { visit_run(scope, last, width_, run, visit); });
  }

  void emit_stage(Scope& scope, const Stage& stage, const Run& run) const {
    if (stage.is_update()) {
      if (run.axis) scope.bind(*run.axis, scope.evaluate(run.first));
      walk_in_chunks(scope, Runs(stage.reduced, 1), Share::whole(scope.emitter()),
                     [&](const Run& step) { emit_body(scope, stage.body, {.run = step}); });
      return;
    }
    const std::vector<Values> totals = reduce_window(scope, stage, run);
    emit_body(scope, stage.body, {.run = run, .accumulators = totals, .adds = adds_});
  }

  // A row of the window is written out, so that its loads overlap.
  static std::vector<Values> reduce_window(Scope& scope, const Stage& stage, const Run& run) {
    if (stage.accumulators.empty()) return {};
    Emitter& e = scope.emitter();
    const auto totals = map_to_vector(stage.accumulators, [&](const loop::Accumulator& each) {
      std::vector<Variable> points(run.width);
      for (Variable& total : points)
        total = e.variable(e.constant(identity(each.combine, stage.inner[each.term].type())));
      return points;
    });
    const auto add_tap = [&] {
      const std::vector<Values> terms = emit_body(scope, stage.inner, {.run = run});
      for (int i = 0; i < count_of(totals); ++i) {
        const auto [combine, term] = stage.accumulators[i];
        for (int point = 0; point < run.width; ++point) {
          e.set(totals[i][point],
                emit_binary(combine, at_point(terms[term], point), e.get(totals[i][point])));
        }
      }
    };
    const std::span<const Axis> window = stage.reduced;
    scope.for_each(window.first(window.size() - 1),
                   [&] { scope.write_out(window.last(1), add_tap); });
    return map_to_vector(totals, [&](const std::vector<Variable>& points) {
      return map_to_vector(points, [&](const Variable& total) { return e.get(total); });
    });
  }

  loop::Kernel kernel_;
  bool adds_ = false;
  int width_ = 1;
  /// The outer axis along which a transposed operand is consecutive, or kNone.
  int rows_ = loop::kNone;
  /// The number of threads that the work would keep busy.
  Expr count_;
};

}  // namespace

MappingPtr map_to_threads(const loop::Kernel& kernel) {
  const bool fits = std::ranges::all_of(kernel.stages, [](const Stage& stage) {
    return stage.axes.empty() && (stage.accumulators.empty() || is_short_reduction(stage));
  });
  return fits ? std::make_unique<ThreadMapping>(kernel) : nullptr;
}

}  // namespace frit::cuda
