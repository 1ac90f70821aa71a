// The mapping in which a team of threads takes each outer point through the stages: reductions,
// softmax, norms and products with one row. A team has from 1 thread up to a whole block, as the
// sizes of a launch decide. Members share out a stage's own axes, or else its reduced axes.
#include <algorithm>
#include <bit>

#include "base/ranges.h"
#include "codegen/arithmetic.h"
#include "cuda/kernels/mapping.h"
#include "cuda/kernels/runs.h"

namespace frit::cuda {
namespace {

using loop::Buffer;
using loop::Instruction;
using loop::Op;
using loop::Stage;

constexpr int kTeamThreads = 256;
// The start of shared memory has room for one total of each thread, by which warps exchange totals.
constexpr int64_t kExchangeBytes = int64_t{kTeamThreads} * 8;
constexpr int64_t kMaxSharedScratch = kMaxSharedBytes - kExchangeBytes;
// With no more scratch than this, a multiprocessor still holds several blocks.
constexpr int64_t kWantedSharedScratch = int64_t{24} << 10;
// Blocks whose scratch is in global memory are few, so that the scratch stays small and in cache.
constexpr int64_t kMaxBlocksWithGlobalScratch = 256;
// About what a large GPU needs to keep its memory busy. With fewer threads, teams grow.
constexpr int64_t kBusyThreads = int64_t{1} << 17;
// With fewer runs for each member, combining the totals would take longer than the runs.
constexpr int64_t kRunsPerMember = 4;
// Teams that lie side by side read at least this many neighbours, which fill a sector.
constexpr int64_t kLeastNeighbours = 8;

// The loops that a stage's members share out, and the body that runs there.
const std::vector<Axis>& shared_loops(const Stage& stage) {
  return stage.axes.empty() ? stage.reduced : stage.axes;
}

const loop::Body& innermost_body(const Stage& stage) {
  return stage.accumulators.empty() ? stage.body : stage.inner;
}

// A member that reduces by itself takes one point of the stage's own axes at a time.
Runs shared_runs(const Stage& stage) {
  if (!stage.axes.empty() && !stage.accumulators.empty()) return {stage.axes, 1};
  return {shared_loops(stage), innermost_body(stage)};
}

// Whether neighbouring threads should take neighbouring outer points, and not be of one team.
bool lies_across(const loop::Kernel& kernel) {
  if (kernel.outer.empty()) return false;
  const Symbol outer = kernel.outer.back().index;
  bool is_across = false;
  for (const Stage& stage : kernel.stages) {
    if (shared_loops(stage).empty()) continue;
    const Symbol inner = shared_loops(stage).back().index;
    for (const Instruction& access : innermost_body(stage)) {
      if (!access.depends_on(outer) || !access.depends_on(inner)) continue;
      if (is_along(access, inner)) return false;
      is_across |= is_along(access, outer);
    }
  }
  return is_across;
}

bool is_in_registers(const Buffer& buffer) {
  return buffer.role == Buffer::Role::kScratch && buffer.size == 1;
}

// Whether a stage reads memory that an earlier stage has written.
bool passes_memory(const loop::Kernel& kernel) {
  bool passes = false;
  for (const Stage& stage : kernel.stages) {
    for_each_instruction(stage, [&](const Instruction& load) {
      passes |= load.op == Op::kLoad && kernel.buffers[load.ref].role != Buffer::Role::kInput &&
                !is_in_registers(kernel.buffers[load.ref]);
    });
  }
  return passes;
}

Expr scratch_in_memory(const loop::Kernel& kernel) {
  const bool has_any = std::ranges::any_of(kernel.buffers, [](const Buffer& buffer) {
    return buffer.role == Buffer::Role::kScratch && !is_in_registers(buffer);
  });
  return has_any ? kernel.scratch_bytes : 0;
}

// One thread's place in its team.
class Member {
 public:
  Member(Scope& scope, bool is_across) : scope_(scope), e_(scope.emitter()) {
    const Value thread = e_.convert(e_.thread(), DType::kUInt32);
    const Value size = e_.convert(scope.team(), DType::kUInt32);
    const Value teams = size.like(kTeamThreads) / size;
    const Value minor = is_across ? teams : size;
    const Value high = e_.convert(thread / minor, DType::kInt64);
    const Value low = e_.convert(thread & (minor - minor.like(1)), DType::kInt64);
    teams_ = e_.convert(teams, DType::kInt64);
    slot_ = is_across ? low : high;
    share_ = {is_across ? high : low, scope.team()};
    bits_ = e_.convert(is_across ? size.like(kTeamThreads) - teams : size - size.like(1),
                       DType::kInt32);
  }

  /// How many teams a block has, and which of them this thread is in.
  Value teams() const { return teams_; }
  Value slot() const { return slot_; }

  /// All the block's threads come here. A team that is not active has no point to work on.
  void emit_stage(const Stage& stage, Value is_active) {
    if (!stage.axes.empty()) {
      e_.branch(is_active, [&] { emit_own_axes(stage); });
      return;
    }
    std::vector<Values> totals = reduce(stage, share_, is_active);
    for (int i = 0; i < count_of(totals); ++i)
      totals[i] = {combine_in_team(stage.accumulators[i].combine, totals[i][0])};
    // Every member computes the result, since a result in registers is each member's own.
    e_.branch(is_active, [&] {
      emit_body(scope_, stage.body,
                {.accumulators = totals, .writes = equal(share_.first, e_.integer(0))});
    });
  }

 private:
  void emit_own_axes(const Stage& stage) {
    const Runs runs = shared_runs(stage);
    scope_.for_steps(share_.first, scope_.evaluate(runs.count()), share_.step, [&](Value position) {
      runs.visit(scope_, position, [&](const Run& run) {
        if (!stage.accumulators.empty()) scope_.bind(*run.axis, scope_.evaluate(run.first));
        const auto totals =
            reduce(stage, Share::whole(e_), e_.constant(Scalar::highest(DType::kBool)));
        emit_body(scope_, stage.body, {.run = run, .accumulators = totals});
      });
    });
  }

  // This thread's part of each total. The terms are combined in one order, however they are loaded.
  std::vector<Values> reduce(const Stage& stage, const Share& share, Value is_active) {
    if (stage.accumulators.empty()) return {};
    const auto start = [&](const loop::Accumulator& each) {
      return e_.constant(identity(each.combine, stage.inner[each.term].type()));
    };
    const auto new_total = [&](const loop::Accumulator& each) { return e_.variable(start(each)); };
    const auto totals = map_to_vector(stage.accumulators, new_total);
    const auto chunks = map_to_vector(stage.accumulators, new_total);
    const auto fold = [&](int i, const Variable& total, Value term) {
      e_.set(total, emit_binary(stage.accumulators[i].combine, term, e_.get(total)));
    };
    const auto add_run = [&](const Run& run) {
      const std::vector<Values> terms = emit_body(scope_, stage.inner, {.run = run});
      for (int i = 0; i < count_of(chunks); ++i) {
        for (int point = 0; point < run.width; ++point)
          fold(i, chunks[i], at_point(terms[stage.accumulators[i].term], point));
      }
    };
    const auto close_chunk = [&] {
      for (int i = 0; i < count_of(chunks); ++i) {
        fold(i, totals[i], e_.get(chunks[i]));
        e_.set(chunks[i], start(stage.accumulators[i]));
      }
    };
    e_.branch(is_active, [&] {
      walk_in_chunks(scope_, Runs(stage.reduced, stage.inner), share, add_run, close_chunk);
    });
    close_chunk();
    return map_to_vector(totals, [&](const Variable& total) { return Values{e_.get(total)}; });
  }

  // Gives every member the team's total: by shuffles within a warp, and then through shared memory.
  Value combine_in_team(Op combine, Value own) {
    const Variable total = e_.variable(own);
    const auto fold = [&](Value other) {
      e_.set(total, emit_binary(combine, other, e_.get(total)));
    };
    for (int distance = 1; distance < kWarpThreads; distance *= 2) {
      e_.branch(e_.convert(bits_ & e_.number(distance), DType::kBool),
                [&] { fold(e_.shuffle_xor(e_.get(total), distance)); });
    }
    e_.branch(e_.number(kWarpThreads) <= bits_, [&] {
      const Pointer exchange{e_.shared_memory().address, codegen::memory_type(own.dtype)};
      e_.store(e_.offset(exchange, e_.thread()), to_memory(e_.get(total), own.dtype));
      e_.barrier();
      e_.set(total, e_.constant(identity(combine, own.dtype)));
      const Value warp_bits = bits_ & e_.number(-kWarpThreads);
      const Value first = e_.thread() & (warp_bits ^ e_.number(-1));
      const Value step = warp_bits & (e_.number(0) - warp_bits);
      scope_.for_steps(first, first + warp_bits + step, step, [&](Value other) {
        fold(from_memory(e_.load(e_.offset(exchange, other)), own.dtype));
      });
      e_.barrier();
    });
    return e_.get(total);
  }

  Scope& scope_;
  Emitter& e_;
  Value teams_;
  Value slot_;
  Share share_;
  /// The bits of a thread's number in which the members of a team differ. They are adjacent.
  Value bits_;
};

class TeamMapping : public Mapping {
 public:
  explicit TeamMapping(loop::Kernel kernel)
      : kernel_(std::move(kernel)),
        is_across_(lies_across(kernel_)),
        points_(sym::product(extents(kernel_.outer))),
        scratch_(scratch_in_memory(kernel_)) {
    for (const Stage& stage : kernel_.stages)
      append_unique(run_counts_, shared_runs(stage).count());
  }

  Emitter::Bounds bounds() const override { return {kTeamThreads}; }

  std::optional<Geometry> geometry(const sym::Bindings& sizes) const override {
    const int64_t points = std::max<int64_t>(sym::evaluate(points_, sizes), 1);
    const int64_t scratch = sym::evaluate(scratch_, sizes);
    if (scratch > kMaxSharedScratch) {
      return Geometry{.blocks = std::min(points, kMaxBlocksWithGlobalScratch),
                      .shared_bytes = kExchangeBytes,
                      .scratch_bytes = scratch,
                      .team = kTeamThreads};
    }
    int64_t team = team_for(points, std::ranges::max(sym::evaluate(run_counts_, sizes)));
    while (team < kTeamThreads && kTeamThreads / team * scratch > kWantedSharedScratch) team *= 2;
    const int64_t teams = kTeamThreads / team;
    return Geometry{.blocks = std::min(((points - 1) / teams) + 1, kMaxLoopingBlocks),
                    .shared_bytes = kExchangeBytes + (teams * scratch),
                    .team = team};
  }

  void emit(Emitter& e) const override {
    Scope scope(e, kernel_);
    Member member(scope, is_across_);
    place_scratch(scope, member);
    const bool needs_barriers = passes_memory(kernel_);
    const Value points = scope.evaluate(points_);
    scope.for_steps(e.block() * member.teams(), points, e.block_count() * member.teams(),
                    [&](Value first) {
                      scope.exit_if_stopped();
                      const Value point = first + member.slot();
                      scope.bind_point(kernel_.outer, point);
                      for (const Stage& stage : kernel_.stages) {
                        member.emit_stage(stage, point < points);
                        if (needs_barriers) e.barrier();
                      }
                    });
  }

 private:
  // Members that lie side by side read whole sectors, so such a team is large even if there are
  // points enough.
  int64_t team_for(int64_t points, int64_t runs) const {
    const int64_t most =
        is_across_
            ? kTeamThreads / std::min<int64_t>(
                                 static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(points))),
                                 kLeastNeighbours)
            : kTeamThreads;
    int64_t team = 1;
    while (team < most && team < runs &&
           (points < kBusyThreads / team || (!is_across_ && team * kRunsPerMember < runs)))
      team *= 2;
    return team;
  }

  void place_scratch(Scope& scope, const Member& member) const {
    Emitter& e = scope.emitter();
    for (int id = 0; id < count_of(kernel_.buffers); ++id) {
      if (is_in_registers(kernel_.buffers[id])) scope.keep_in_registers(id, 1);
    }
    const Value bytes = scope.evaluate(scratch_);
    Pointer start =
        e.offset(e.shared_memory(), e.integer(kExchangeBytes) + (member.slot() * bytes));
    if (!scope.facts().proves(sym::at_most(scratch_, kMaxSharedScratch))) {
      const Pointer far = e.offset(scope.global_scratch(), e.block() * bytes);
      start.address = select(bytes <= e.integer(kMaxSharedScratch), e.generic(start).address,
                             e.generic(far).address);
    }
    scope.place_scratch(start);
  }

  loop::Kernel kernel_;
  bool is_across_;
  Expr points_;
  /// The bytes for each outer point.
  Expr scratch_;
  /// How many runs the members of each stage share out.
  std::vector<Expr> run_counts_;
};

}  // namespace

MappingPtr map_to_teams(loop::Kernel kernel) {
  return std::make_unique<TeamMapping>(std::move(kernel));
}

}  // namespace frit::cuda
