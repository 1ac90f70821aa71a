#include "cuda/kernels/body.h"

#include <algorithm>
#include <map>

#include "base/ranges.h"
#include "codegen/arithmetic.h"
#include "sym/substitute.h"

namespace frit::cuda {
namespace {

using loop::Instruction;
using loop::Op;

// Applies `function` to each point, or once if all the operands are the same for all points.
template <typename Function>
Values for_points(std::initializer_list<size_t> counts, const Function& function) {
  Values results(std::max(counts));
  for (int point = 0; point < count_of(results); ++point) results[point] = function(point);
  return results;
}

// A mask with no values lets every point through.
Values both(const Values& a, const Values& b) {
  if (a.empty() || b.empty()) return a.empty() ? b : a;
  return for_points({a.size(), b.size()},
                    [&](int point) { return at_point(a, point) & at_point(b, point); });
}

Mask mask_at(const Values& mask, int point) {
  return mask.empty() ? Mask() : at_point(mask, point);
}

class BodyEmitter {
 public:
  BodyEmitter(Scope& scope, const BodyContext& context)
      : scope_(scope), e_(scope.emitter()), context_(context), width_(context.run.width) {}

  Values emit(const Instruction& instruction, const std::vector<Values>& emitted) {
    std::array<Values, 3> operands;
    for (int i = 0; i < 3; ++i) {
      if (instruction.operands[i] != loop::kNone) operands[i] = emitted[instruction.operands[i]];
    }
    const Values& first = operands[0];
    switch (instruction.op) {
      case Op::kLiteral: return {e_.constant(instruction.literal)};
      case Op::kIndex: return evaluate(instruction);
      case Op::kAccumulator: return context_.accumulators[instruction.ref];
      case Op::kLoad: return load(instruction, both(first, has_passed_));
      case Op::kStore: store(instruction, first, operands[1]); return first;
      case Op::kBind: bound_[*instruction.index[0].symbol()] = first; return first;
      case Op::kCheck: check(first, instruction.ref); return first;
      default: return compute(instruction, operands);
    }
  }

 private:
  // An instruction's index at each point, or one index if all the points have the same.
  struct Spread {
    std::vector<Expr> indices;
    bool is_consecutive = false;
  };

  Spread spread(const Instruction& instruction) const {
    const Expr& index = instruction.index[0];
    const auto& [axis, first, width] = context_.run;
    Spread result{std::vector(width, index)};
    for (int point = 0; point < width && axis; ++point) {
      result.indices[point] =
          scope_.facts().simplify(sym::substitute(index, {{*axis, first + point}}));
    }
    const bool follows_points = std::ranges::any_of(bound_, [&](const auto& entry) {
      return entry.second.size() > 1 && index.depends_on(entry.first);
    });
    if (follows_points) return result;
    if (std::ranges::count(result.indices, result.indices[0]) == width)
      return {{result.indices[0]}};
    result.is_consecutive = true;
    for (int point = 0; point < width; ++point) {
      result.is_consecutive &= result.indices[point] - result.indices[0] == point;
    }
    return result;
  }

  const Expr& enter_point(const Spread& where, int point) {
    for (const auto& [symbol, values] : bound_) scope_.bind(symbol, at_point(values, point));
    return where.indices[where.indices.size() == 1 ? 0 : point];
  }

  Values evaluate(const Instruction& instruction) {
    const Spread where = spread(instruction);
    return for_points({where.indices.size()},
                      [&](int point) { return scope_.evaluate(enter_point(where, point)); });
  }

  static Values compute(const Instruction& instruction, const std::array<Values, 3>& operands) {
    return for_points({operands[0].size(), operands[1].size(), operands[2].size()}, [&](int point) {
      std::array<Value, 3> own;
      for (int i = 0; i < 3 && !operands[i].empty(); ++i) own[i] = at_point(operands[i], point);
      return emit_arithmetic(instruction, own);
    });
  }

  void check(const Values& holds, int fault) {
    // A check that follows a failure may see values that were never loaded.
    Value fails = e_.constant(Scalar::lowest(DType::kBool));
    for (int point = 0; point < width_; ++point) {
      const Value is_new = !at_point(holds, point);
      fails = fails | (has_passed_.empty() ? is_new : is_new & at_point(has_passed_, point));
    }
    e_.branch(fails, [&] { scope_.record_fault(fault); });
    has_passed_ = both(has_passed_, holds);
  }

  Values load(const Instruction& instruction, const Values& mask) {
    if (const auto registers = scope_.registers(instruction.ref); !registers.empty()) {
      return map_to_vector(registers.first(std::min<size_t>(registers.size(), width_)),
                           [&](const Variable& each) { return e_.get(each); });
    }
    return map_to_vector(load_stored(instruction, mask),
                         [&](Value stored) { return from_memory(stored, instruction.dtype); });
  }

  Values load_stored(const Instruction& instruction, const Values& mask) {
    const Spread where = spread(instruction);
    const auto address = [&](int point) {
      return scope_.address(instruction.ref, enter_point(where, point));
    };
    const auto one_by_one = [&] {
      return for_points({where.indices.size(), mask.size()}, [&](int point) {
        return e_.load_run(address(point), 1, mask_at(mask, point))[0];
      });
    };
    if (!where.is_consecutive) return one_by_one();
    if (mask.size() <= 1) return e_.load_run(address(0), width_, mask_at(mask, 0));

    // Only a run that lies across the edge of a Pad or a Concat is taken apart.
    Value all = mask[0];
    Value some = mask[0];
    for (const Value each : mask) {
      all = all & each;
      some = some | each;
    }
    const auto loaded = map_to_vector(e_.load_run(address(0), width_, all),
                                      [&](Value each) { return e_.variable(each); });
    e_.branch(some ^ all, [&] {
      const Values parts = one_by_one();
      for (int point = 0; point < width_; ++point) e_.set(loaded[point], parts[point]);
    });
    return map_to_vector(loaded, [&](const Variable& each) { return e_.get(each); });
  }

  void store(const Instruction& instruction, const Values& values, Values mask) {
    Values stored(width_);
    for (int point = 0; point < width_; ++point)
      stored[point] = to_memory(at_point(values, point), instruction.dtype);
    if (const auto registers = scope_.registers(instruction.ref); !registers.empty()) {
      for (int point = 0; point < width_; ++point)
        e_.set(registers[point], from_memory(stored[point], instruction.dtype));
      return;
    }
    if (context_.writes) mask = both(mask, {*context_.writes});
    const auto moves_it = [&](const auto& entry) { return instruction.depends_on(entry.first); };
    if (std::ranges::any_of(bound_, moves_it)) mask = both(mask, has_passed_);

    const Spread where = spread(instruction);
    const int together = where.is_consecutive && mask.size() <= 1 && !context_.adds ? width_ : 1;
    for (int point = 0; point < width_; point += together) {
      e_.branch(mask_at(mask, point).value_or(e_.constant(Scalar::highest(DType::kBool))), [&] {
        const Pointer address = scope_.address(instruction.ref, enter_point(where, point));
        context_.adds
            ? e_.add_atomically(address, stored[point])
            : e_.store_run(address, {stored.begin() + point, stored.begin() + point + together});
      });
    }
  }

  Scope& scope_;
  Emitter& e_;
  const BodyContext& context_;
  int width_;
  std::map<Symbol, Values> bound_;
  /// Whether all the checks so far have held. Empty before the first check.
  Values has_passed_;
};

}  // namespace

std::vector<Values> emit_body(Scope& scope, const loop::Body& body, const BodyContext& context) {
  BodyEmitter emitter(scope, context);
  std::vector<Values> emitted;
  for (const Instruction& instruction : body) emitted.push_back(emitter.emit(instruction, emitted));
  return emitted;
}

}  // namespace frit::cuda
