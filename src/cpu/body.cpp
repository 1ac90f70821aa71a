#include "cpu/body.h"

#include <algorithm>

#include "base/ranges.h"
#include "cpu/arithmetic.h"
#include "sym/substitute.h"

namespace frit::cpu {
namespace {

using loop::Instruction;
using loop::Op;

Mask both(const Mask& a, const Mask& b) {
  if (a && b) return *a & *b;
  return a ? a : b;
}

class InstructionEmitter {
 public:
  InstructionEmitter(Scope& scope, const Lanes* lanes, std::span<const Value> accumulators)
      : scope_(scope), e_(scope.emitter()), lanes_(lanes), accumulators_(accumulators) {}

  Value emit(const Instruction& instruction, const Frame& frame) {
    std::array<Value, 3> operands;
    for (int i = 0; i < 3; ++i) {
      if (instruction.operands[i] != loop::kNone) operands[i] = *frame[instruction.operands[i]];
    }
    const Value first = operands[0];
    switch (instruction.op) {
      case Op::kLiteral: return e_.constant(instruction.literal);
      case Op::kIndex: return scope_.evaluate(index(instruction));
      case Op::kAccumulator: return accumulators_[instruction.slot];
      case Op::kLoad:
        return from_memory(load(instruction, first.raw != nullptr ? Mask(first) : Mask()),
                           instruction.dtype);
      case Op::kStore: store(instruction, to_memory(first, instruction.dtype)); return first;
      case Op::kBind: scope_.bind(*instruction.index[0].symbol(), first); return first;
      case Op::kCheck: e_.return_if(e_.any(*both(!first, tail())), instruction.slot); return first;
      default: return emit_arithmetic(instruction, operands);
    }
  }

 private:
  Mask tail() const { return lanes_ != nullptr ? lanes_->mask : Mask(); }

  Expr index(const Instruction& instruction) const {
    return lanes_ != nullptr ? lanes_->spread(scope_, instruction.index[0]) : instruction.index[0];
  }

  // The first lane's offset and the step to the next, if lanes are evenly spaced.
  std::optional<sym::Linear> spacing(const Expr& offset) const {
    if (lanes_ == nullptr) return sym::Linear{offset, 0};
    std::optional<sym::Linear> linear = sym::linear_in(offset, lanes_->lane);
    if (linear && (scope_.is_vector(linear->base) || scope_.is_vector(linear->stride)))
      linear.reset();
    return linear;
  }

  Value load(const Instruction& instruction, const Mask& wanted) {
    const Expr offset = index(instruction);
    const std::optional<sym::Linear> linear = spacing(offset);
    const Mask mask = both(wanted, tail());
    if (linear && linear->stride == 0) {
      return e_.load(scope_.address(instruction.slot, linear->base), 1,
                     wanted ? Mask(e_.any(*mask)) : Mask());
    }
    if (linear && linear->stride == 1) {
      return e_.load(scope_.address(instruction.slot, linear->base), lanes_->width, mask);
    }
    if (!linear || mask)
      return e_.load(scope_.address(instruction.slot, offset), lanes_->width, mask);
    // Separate loads beat a gather, whose addresses would have to leave a vector first.
    std::vector<Value> scalars(lanes_->width);
    for (int lane = 0; lane < lanes_->width; ++lane) {
      scalars[lane] =
          e_.load(scope_.address(instruction.slot, linear->base + (linear->stride * lane)), 1);
    }
    return e_.gather_scalars(scalars);
  }

  void store(const Instruction& instruction, Value value) {
    const Expr offset = index(instruction);
    const std::optional<sym::Linear> linear = spacing(offset);
    // No two points store to one element, so with no stride there is only one point.
    if (linear && linear->stride == 0) {
      e_.store(scope_.address(instruction.slot, offset), e_.slice(value, 0, 1));
      return;
    }
    value = e_.broadcast(value, lanes_->width);
    const bool is_contiguous = linear && linear->stride == 1;
    e_.store(scope_.address(instruction.slot, is_contiguous ? linear->base : offset), value,
             tail());
  }

  Scope& scope_;
  Emitter& e_;
  const Lanes* lanes_;
  std::span<const Value> accumulators_;
};

}  // namespace

Frame emit_invariants(Scope& scope, const loop::Body& body, Symbol axis) {
  Frame frame(body.size());
  std::vector<Symbol> changing{axis};
  InstructionEmitter emitter(scope, nullptr, {});
  for (int id = 0; id < count_of(body); ++id) {
    const Instruction& instruction = body[id];
    const bool changes =
        instruction.op == Op::kAccumulator || instruction.op == Op::kStore ||
        std::ranges::any_of(instruction.operands,
                            [&](int used) { return used != loop::kNone && !frame[used]; }) ||
        std::ranges::any_of(changing,
                            [&](Symbol symbol) { return instruction.depends_on(symbol); });
    if (!changes) frame[id] = emitter.emit(instruction, frame);
    if (changes && instruction.op == Op::kBind) changing.push_back(*instruction.index[0].symbol());
  }
  return frame;
}

Frame emit_body(Scope& scope, const loop::Body& body, Frame frame, const Lanes* lanes,
                std::span<const Value> accumulators) {
  frame.resize(body.size());
  InstructionEmitter emitter(scope, lanes, accumulators);
  for (int id = 0; id < count_of(body); ++id) {
    if (!frame[id]) frame[id] = emitter.emit(body[id], frame);
  }
  return frame;
}

}  // namespace frit::cpu
