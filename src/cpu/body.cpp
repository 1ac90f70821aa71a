#include "cpu/body.h"

#include <algorithm>

#include "base/ranges.h"
#include "codegen/arithmetic.h"
#include "loop/index_tests.h"
#include "loop/picks.h"
#include "os/memory.h"
#include "sym/substitute.h"

namespace frit::cpu {
namespace {

using loop::Instruction;
using loop::Op;

// A smaller buffer is likely to be in a cache.
constexpr int64_t kLeastFetchedBytes = int64_t{256} << 10;

// Whether the select only gives 0 where a load's scalar mask is false. The emitted load already
// gives 0 there.
bool repeats_mask(const loop::Body& body, const EmittedValues& emitted, const Instruction& select) {
  if (select.op != Op::kSelect) return false;
  const auto [mask, then, otherwise] = select.operands;
  return emitted[mask]->lanes == 1 && body[then].op == Op::kLoad &&
         body[then].operands[0] == mask && body[otherwise].op == Op::kLiteral &&
         body[otherwise].literal == Scalar::from_integer(select.dtype, 0);
}

Mask both(const Mask& a, const Mask& b) {
  if (a && b) return *a & *b;
  return a ? a : b;
}

class InstructionEmitter {
 public:
  InstructionEmitter(Scope& scope, const Lanes* lanes, std::span<const Value> accumulators)
      : scope_(scope), e_(scope.emitter()), lanes_(lanes), accumulators_(accumulators) {}

  Value emit(const Instruction& instruction, const EmittedValues& emitted) {
    std::array<Value, 3> operands;
    for (int i = 0; i < 3; ++i) {
      if (instruction.operands[i] != loop::kNone) operands[i] = *emitted[instruction.operands[i]];
    }
    const Value first = operands[0];
    switch (instruction.op) {
      case Op::kLiteral: return e_.constant(instruction.literal);
      case Op::kIndex: return scope_.evaluate(index(instruction));
      case Op::kAccumulator: return accumulators_[instruction.ref];
      case Op::kLoad:
        return from_memory(load(instruction, first.raw != nullptr ? Mask(first) : Mask()),
                           instruction.dtype);
      case Op::kStore:
        store(instruction, to_memory(first, instruction.dtype),
              operands[1].raw != nullptr ? Mask(operands[1]) : Mask());
        return first;
      case Op::kBind: scope_.bind(*instruction.index[0].symbol(), first); return first;
      case Op::kCheck: e_.return_if(e_.any(*both(!first, tail())), instruction.ref); return first;
      default: return emit_arithmetic(instruction, operands);
    }
  }

  // A comparison of indices along the lanes takes half as many registers in 32 bits.
  std::optional<Value> test_of_lanes(const loop::Body& body, int id) {
    const std::optional<Expr> margin = lanes_ != nullptr ? margin_of(body, id) : std::nullopt;
    const auto linear = margin ? spacing(lanes_->spread(scope_, *margin)) : std::nullopt;
    if (!linear || (linear->stride != 1 && linear->stride != -1)) return std::nullopt;
    const Value bound = e_.integer(lanes_->width);
    const Value base = e_.convert(
        greater(lesser(scope_.evaluate(linear->base), bound), e_.integer(-lanes_->width)),
        DType::kInt32);
    const Value lane = e_.iota(DType::kInt32, lanes_->width);
    return linear->stride == 1 ? base.like(0) - base <= lane : lane <= base;
  }

 private:
  Mask tail() const { return lanes_ != nullptr ? lanes_->mask : Mask(); }

  Expr index(const Instruction& instruction) const {
    return lanes_ != nullptr ? lanes_->spread(scope_, instruction.index[0]) : instruction.index[0];
  }

  // The first lane's offset and the step to the next lane, if lanes are evenly spaced.
  std::optional<sym::Linear> spacing(const Expr& offset) const {
    if (lanes_ == nullptr) return sym::Linear{offset, 0};
    std::optional<sym::Linear> linear = sym::linear_in(offset, lanes_->lane);
    if (linear && (scope_.is_vector(linear->base) || scope_.is_vector(linear->stride)))
      linear.reset();
    return linear;
  }

  // Stages take turns at memory and at arithmetic, and the CPU's own prefetcher stops whenever the
  // accesses stop. Fetching for a later turn makes a layer norm over 12 MB twice as fast.
  void fetch_ahead(const Instruction& access, Pointer start) {
    const std::vector<loop::Buffer>& buffers = scope_.declared_buffers();
    if (access.ref >= count_of(buffers) || tail()) return;
    const loop::Buffer& buffer = buffers[access.ref];
    const int64_t size = dtype_size(access.dtype);
    const bool is_small = buffer.size.constant().value_or(INT64_MAX) < kLeastFetchedBytes / size;
    if (buffer.role == loop::Buffer::Role::kScratch || is_small) return;
    const std::optional<Expr> distance = scope_.fetch_distance(access);
    if (!distance) return;
    const Pointer ahead = e_.offset(start, scope_.evaluate(*distance));
    for (int64_t lane = 0; lane < lanes_->width; lane += kAlignment / size) {
      e_.prefetch(e_.offset(ahead, e_.integer(lane)));
    }
  }

  // A permute reads no memory outside its table, whatever the index, and so needs no mask. But a
  // masked load would give 0, which `repeats_mask` relies on.
  std::optional<Value> permuted(const Instruction& load, const Expr& offset) {
    const std::vector<loop::Buffer>& buffers = scope_.declared_buffers();
    if (load.operands[0] != loop::kNone || load.ref >= count_of(buffers)) return std::nullopt;
    const int64_t size = buffers[load.ref].size.constant().value_or(0);
    if (!e_.can_permute(load.dtype, size, lanes_->width)) return std::nullopt;
    return e_.permute(scope_.address(load.ref, 0),
                      e_.broadcast(scope_.evaluate(offset), lanes_->width));
  }

  // Loads whole vectors, and reads nothing past the last lane's element.
  Value load_and_pick(const Instruction& load, const loop::Picks& picks, const Mask& wanted) {
    const int width = lanes_->width;
    const int span = picks.shifts.back() + 1;
    const Expr end =
        tail() ? sym::substitute(picks.shift, {{lanes_->lane, lanes_->count - 1}}) + 1 : span;
    const bool is_masked = tail() || span < width;
    std::optional<Value> picked;
    for (int part = 0; part * width < span; ++part) {
      const int first = is_masked ? part * width : std::min(part * width, span - width);
      Mask mask;
      if (is_masked) {
        mask =
            e_.iota(DType::kInt32, width) < e_.convert(scope_.evaluate(end - first), DType::kInt32);
      }
      const Pointer start = scope_.address(load.ref, picks.base + first);
      const Value whole = e_.load(wanted ? e_.only_if(*wanted, start) : start, width, mask);
      std::vector<int> lanes(width);
      for (int lane = 0; lane < width; ++lane) {
        lanes[lane] =
            picks.shifts[lane] / width == part ? width + picks.shifts[lane] - first : lane;
      }
      picked = e_.shuffle(picked.value_or(whole), whole, lanes);
    }
    return *picked;
  }

  // The lanes of a reflection, a tile or a run-time broadcast mostly lie side by side after all.
  Value gather(int buffer, Value offsets) {
    const int width = offsets.lanes;
    const Pointer start = scope_.address(buffer, 0);
    const Value first = e_.slice(offsets, 0, 1);
    const Variable result =
        e_.variable(e_.broadcast(e_.constant(Scalar::from_integer(start.element, 0)), width));
    const auto load_at = [&](Value place) {
      e_.set(result, e_.load(e_.offset(start, place), width));
    };
    e_.branch(
        e_.any(!equal(offsets, first + e_.iota(DType::kInt64, width))), [&] { load_at(offsets); },
        [&] { load_at(first); });
    return e_.get(result);
  }

  Value load(const Instruction& instruction, const Mask& wanted) {
    const Expr offset = index(instruction);
    const std::optional<sym::Linear> linear = spacing(offset);
    const Mask mask = both(wanted, tail());
    if (linear && linear->stride == 0) {
      return e_.load(scope_.address(instruction.ref, linear->base), 1,
                     wanted ? Mask(e_.any(*mask)) : Mask());
    }
    if (linear && linear->stride == 1) {
      const Pointer start = scope_.address(instruction.ref, linear->base);
      fetch_ahead(instruction, start);
      if (!wanted) return e_.load(start, lanes_->width, mask);
      if (wanted->lanes == 1) return e_.load(e_.only_if(*wanted, start), lanes_->width, tail());
      return e_.load(e_.only_if(e_.any(*mask), start), lanes_->width, mask);
    }
    if (const std::optional<Value> entries =
            linear ? std::nullopt : permuted(instruction, offset)) {
      return *entries;
    }
    if (!wanted || wanted->lanes == 1) {
      const auto picks = loop::find_picks(offset, lanes_->lane, lanes_->width);
      if (picks && !scope_.is_vector(picks->base))
        return load_and_pick(instruction, *picks, wanted);
    }
    const bool follows_data = scope_.is_vector(sym::substitute(offset, {{lanes_->lane, 0}}));
    if (mask || follows_data)
      return e_.load(scope_.address(instruction.ref, offset), lanes_->width, mask);
    if (!linear)
      return gather(instruction.ref, e_.broadcast(scope_.evaluate(offset), lanes_->width));
    // Separate loads beat a gather, whose addresses would have to leave a vector first.
    std::vector<Value> scalars(lanes_->width);
    for (int lane = 0; lane < lanes_->width; ++lane) {
      scalars[lane] =
          e_.load(scope_.address(instruction.ref, linear->base + (linear->stride * lane)), 1);
    }
    return e_.gather_scalars(scalars);
  }

  void store(const Instruction& instruction, Value value, const Mask& wanted) {
    if (wanted && wanted->lanes == 1) {
      e_.branch(*wanted, [&] { store(instruction, value, {}); });
      return;
    }
    const Expr offset = index(instruction);
    const std::optional<sym::Linear> linear = spacing(offset);
    // No two points store to one element, so with no stride there is only one point.
    if (linear && linear->stride == 0) {
      e_.store(scope_.address(instruction.ref, offset), e_.slice(value, 0, 1));
      return;
    }
    value = e_.broadcast(value, lanes_->width);
    const bool is_contiguous = linear && linear->stride == 1;
    if (is_contiguous) fetch_ahead(instruction, scope_.address(instruction.ref, linear->base));
    e_.store(scope_.address(instruction.ref, is_contiguous ? linear->base : offset), value,
             both(wanted, tail()));
  }

  Scope& scope_;
  Emitter& e_;
  const Lanes* lanes_;
  std::span<const Value> accumulators_;
};

}  // namespace

EmittedValues emit_invariants(Scope& scope, const loop::Body& body, EmittedValues emitted,
                              std::span<const loop::Axis> axes, const Lanes* lanes) {
  emitted.resize(body.size());
  std::vector<Symbol> changing = map_to_vector(axes, std::mem_fn(&loop::Axis::index));
  InstructionEmitter emitter(scope, lanes, {});
  for (int id = 0; id < count_of(body); ++id) {
    if (emitted[id]) continue;
    const Instruction& instruction = body[id];
    const bool changes =
        instruction.op == Op::kAccumulator || instruction.op == Op::kStore ||
        std::ranges::any_of(instruction.operands,
                            [&](int used) { return used != loop::kNone && !emitted[used]; }) ||
        std::ranges::any_of(changing,
                            [&](Symbol symbol) { return instruction.depends_on(symbol); });
    if (!changes) emitted[id] = emitter.emit(instruction, emitted);
    if (changes && instruction.op == Op::kBind) changing.push_back(*instruction.index[0].symbol());
  }
  return emitted;
}

EmittedValues emit_body(Scope& scope, const loop::Body& body, EmittedValues emitted,
                        const Lanes* lanes, std::span<const Value> accumulators) {
  emitted.resize(body.size());
  InstructionEmitter emitter(scope, lanes, accumulators);
  for (int id = 0; id < count_of(body); ++id) {
    if (emitted[id]) continue;
    emitted[id] = repeats_mask(body, emitted, body[id]) ? emitted[body[id].operands[1]]
                                                        : emitter.test_of_lanes(body, id);
    if (!emitted[id]) emitted[id] = emitter.emit(body[id], emitted);
  }
  return emitted;
}

}  // namespace frit::cpu
