#include "fusion/demand/masks.h"

#include <algorithm>
#include <cmath>

#include "base/ranges.h"

namespace frit::fusion {
namespace {

// A bias up to this hides a key, in a row where some other key's bias is above `kShowingBias`. The
// gap between the two is far more than the ordinary part of a score can bridge.
constexpr double kHidingBias = -1e9;
constexpr double kShowingBias = -5e8;
// A part of the bias that is known to stay below this magnitude counts as ordinary. So a constant
// bias of positions alone needs no table.
constexpr double kOrdinaryMagnitude = 1e6;
// Bounds how many stages back a magnitude is traced.
constexpr int kMaxTracedStages = 8;

loop::Value is_hiding(loop::Value bias) { return bias <= bias.like(kHidingBias); }
loop::Value is_showing(loop::Value bias) { return bias.like(kShowingBias) < bias; }

double greatest_magnitude(const Constant& constant) {
  const Memory data = constant.data();
  double most = 0;
  for (int64_t i = 0, count = constant.size(); i < count && most <= kOrdinaryMagnitude; ++i) {
    const double element = Scalar::load(constant.dtype(), data.get(), i).real();
    most = std::isnan(element) ? HUGE_VAL : std::max(most, std::abs(element));
  }
  return most;
}

}  // namespace

// Follows the epilogue of the scores. Sums, scaling and selection keep the two parts of a value
// apart. A minimum or a maximum moves its result no further than the ordinary parts move its
// operands.
class Masks::BiasWriter {
 public:
  BiasWriter(const Masks& masks, const Stage& scores, loop::Builder& builder)
      : masks_(masks),
        body_(scores.body),
        slicer_(scores, scores.body, masks.sources_, builder),
        biases_(body_.size()) {}

  std::optional<loop::Value> write() {
    const std::optional<loop::Value> bias = of(body_.back().operands[0]);
    return is_understood_ ? bias : std::nullopt;
  }

 private:
  using Bias = std::optional<loop::Value>;  // none stands for 0

  bool is_activation(int id) const { return slicer_.source(id) == Source::kActivation; }

  Bias of(int id) {
    if (!biases_[id]) biases_[id] = is_activation(id) ? of_activation(body_[id]) : of_mask(id);
    return *biases_[id];
  }

  Bias of_mask(int id) {
    const bool is_small =
        !is_float(body_[id].dtype) || masks_.magnitude(body_, id, 0) <= kOrdinaryMagnitude;
    return is_small ? Bias() : slicer_.copy(id);
  }

  Bias of_activation(const Instruction& instruction) {
    const auto [first, second, third] = instruction.operands;
    if (!is_float(instruction.dtype)) return {};
    if (instruction.op == Op::kLoad) {
      is_understood_ = is_understood_ && masks_.is_ordinary(instruction.ref, 0);
      return {};
    }
    if (instruction.op == Op::kSelect && !is_activation(first)) {
      const Bias a = of(second);
      const Bias b = of(third);
      if (!a && !b) return {};
      const loop::Value zero = (a ? a : b)->like(0);
      return select(slicer_.copy(first), a.value_or(zero), b.value_or(zero));
    }
    if (instruction.op == Op::kMul && !is_activation(first)) return scaled(Op::kMul, second, first);
    if ((instruction.op == Op::kMul || instruction.op == Op::kDiv) && !is_activation(second)) {
      return scaled(instruction.op, first, second);
    }
    const Bias a = first == loop::kNone ? Bias() : of(first);
    const Bias b = second == loop::kNone ? Bias() : of(second);
    if (!a && !b && (third == loop::kNone || !of(third))) return {};
    switch (instruction.op) {
      case Op::kAdd:
        if (!a || !b) return a ? a : b;
        [[fallthrough]];
      case Op::kSub:
      case Op::kMin:
      case Op::kMax: return apply(instruction.op, a ? *a : b->like(0), b ? *b : a->like(0));
      case Op::kCast: return cast(*a, instruction.dtype);
      default: is_understood_ = false; return {};
    }
  }

  Bias scaled(Op op, int id, int factor) {
    const Bias bias = of(id);
    return bias ? Bias(apply(op, *bias, slicer_.copy(factor))) : Bias();
  }

  const Masks& masks_;
  const loop::Body& body_;
  Slicer slicer_;
  std::vector<std::optional<Bias>> biases_;
  bool is_understood_ = true;
};

// A bound on the magnitude of a value that is no activation.
double Masks::magnitude(const loop::Body& body, int id, int depth) const {
  std::vector<bool> is_needed(id + 1);
  is_needed[id] = true;
  for (int i = id; i >= 0; --i) {
    if (!is_needed[i] || body[i].dtype == DType::kBool) continue;
    for (const int operand : body[i].operands) {
      if (operand != loop::kNone) is_needed[operand] = true;
    }
  }
  std::vector<double> bounds(id + 1, HUGE_VAL);
  for (int i = 0; i <= id; ++i) {
    if (!is_needed[i]) continue;
    const auto operand = [&](int which) { return bounds[body[i].operands[which]]; };
    switch (body[i].dtype == DType::kBool ? Op::kEqual : body[i].op) {
      case Op::kEqual: bounds[i] = 1; break;
      case Op::kLiteral: bounds[i] = std::abs(body[i].literal.real()); break;
      case Op::kLoad: bounds[i] = magnitude(body[i].ref, depth + 1); break;
      case Op::kNeg:
      case Op::kCast: bounds[i] = operand(0); break;
      case Op::kSelect: bounds[i] = std::max(operand(1), operand(2)); break;
      case Op::kAdd:
      case Op::kSub: bounds[i] = operand(0) + operand(1); break;
      case Op::kMul: bounds[i] = operand(0) * operand(1); break;
      default: break;
    }
    if (std::isnan(bounds[i])) bounds[i] = HUGE_VAL;
  }
  return bounds[id];
}

double Masks::magnitude(ValueId id, int depth) const {
  if (const auto known = magnitudes_.find(id); known != magnitudes_.end()) return known->second;
  double bound = HUGE_VAL;
  if (const ConstantPtr& constant = stage_graph_.graph[id].constant) {
    bound = greatest_magnitude(*constant);
  } else if (depth < kMaxTracedStages && id < count_of(producers_) &&
             producers_[id] != loop::kNone) {
    const Stage& stage = stage_graph_.definitions[producers_[id]].stage;
    if (stage.kind == Stage::Kind::kMap) {
      bound = magnitude(stage.body, stage.store().operands[0], depth);
    }
  }
  return magnitudes_[id] = bound;
}

// An activation could hold a second mask, which might hide all the keys that the bias shows. So may
// a table from which an activation gathers.
bool Masks::is_ordinary(ValueId id, int depth) const {
  if (sources_[id] != Source::kActivation) return magnitude(id, depth) <= kOrdinaryMagnitude;
  if (depth == kMaxTracedStages) return false;
  const Stage& stage = stage_graph_.definitions[producers_[id]].stage;
  if (stage.is_update() || stage.kind == Stage::Kind::kReduce) return false;
  loop::Builder unused(stage_graph_.facts);
  const Slicer slicer(stage, stage.body, sources_, unused);
  for (int i = 0; i < count_of(stage.body); ++i) {
    const Instruction& instruction = stage.body[i];
    if (slicer.source(i) != Source::kActivation || !is_float(instruction.dtype)) continue;
    if (instruction.op == Op::kLoad && !is_ordinary(instruction.ref, depth + 1)) return false;
    const auto is_large = [&](int operand) {
      return operand != loop::kNone && slicer.source(operand) != Source::kActivation &&
             magnitude(stage.body, operand, depth) > kOrdinaryMagnitude;
    };
    if (instruction.op != Op::kDiv && std::ranges::any_of(instruction.operands, is_large)) {
      return false;
    }
  }
  return true;
}

std::optional<loop::Value> Masks::bias(const Attention& attention, loop::Builder& builder) const {
  return BiasWriter(*this, attention.scores(), builder).write();
}

std::optional<loop::Body> Masks::bias_body(const Attention& attention) const {
  loop::Builder builder(stage_graph_.facts);
  const bool hides_keys =
      bias(attention, builder) && !axes_used_by(builder.body(), {attention.key()}).empty();
  return hides_keys ? std::optional(builder.body()) : std::nullopt;
}

Table Masks::is_shown(const Attention& attention, const Tables::Axes& axes, Tables& tables) const {
  Tables::Axes others = attention.scores().axes;
  std::erase_if(others, [&](const loop::Axis& axis) {
    return std::ranges::count(axes, axis.index, &loop::Axis::index) > 0;
  });
  return tables.reduce(
      axes, others,
      [&](loop::Builder& inner) {
        return std::vector<Tables::Term>{{Op::kMax, *bias(attention, inner)}};
      },
      [](const std::vector<loop::Value>& highest) { return !is_hiding(highest[0]); });
}

Table Masks::is_blind(const Attention& attention, Tables& tables) const {
  return tables.reduce(
      attention.rows(), {attention.key()},
      [&](loop::Builder& inner) {
        return std::vector<Tables::Term>{{Op::kMax, *bias(attention, inner)}};
      },
      [](const std::vector<loop::Value>& highest) { return !is_showing(highest[0]); });
}

Table Masks::key_bound(const Attention& attention, Op combine, Tables& tables) const {
  const auto& [key, count] = attention.key();
  const bool is_first = combine == Op::kMin;
  const Expr own = is_first ? Expr(key) : Expr(key) + 1;
  const Expr widest = is_first ? Expr(0) : count;
  const Expr narrowest = count - widest;
  return tables.reduce(
      attention.rows(), {attention.key()},
      [&](loop::Builder& inner) {
        const loop::Value value = *bias(attention, inner);
        const loop::Value if_hidden = inner.index(narrowest);
        const loop::Value if_shown = inner.index(own);
        return std::vector<Tables::Term>{{combine, select(is_hiding(value), if_hidden, if_shown)},
                                         {Op::kMax, value}};
      },
      [&](const std::vector<loop::Value>& totals) {
        const loop::Value if_blind = totals[0].builder->index(widest);
        return select(is_showing(totals[1]), totals[0], if_blind);
      });
}

Table Masks::first_key(const Attention& attention, Tables& tables) const {
  return key_bound(attention, Op::kMin, tables);
}

Table Masks::end_of_keys(const Attention& attention, Tables& tables) const {
  return key_bound(attention, Op::kMax, tables);
}

}  // namespace frit::fusion
