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

loop::Value is_hiding(loop::Value bias) { return bias <= bias.like(kHidingBias); }
loop::Value is_showing(loop::Value bias) { return bias.like(kShowingBias) < bias; }

}  // namespace

// Follows the epilogue of the scores. Sums, scaling and selection keep the two parts of a value
// apart. A minimum or a maximum moves its result no further than the ordinary parts move its
// operands.
class Masks::BiasWriter {
 public:
  BiasWriter(const Masks& masks, const Stage& scores, loop::Builder& builder)
      : magnitudes_(masks.magnitudes_),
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

  // A constant bias of positions is small, and so needs no table.
  Bias of_mask(int id) {
    const bool is_small =
        !is_float(body_[id].dtype) || magnitudes_.of(body_, id) <= kOrdinaryMagnitude;
    return is_small ? Bias() : slicer_.copy(id);
  }

  Bias of_activation(const Instruction& instruction) {
    const auto [first, second, third] = instruction.operands;
    if (!is_float(instruction.dtype)) return {};
    if (instruction.op == Op::kLoad) {
      is_understood_ = is_understood_ && magnitudes_.is_ordinary(instruction.ref);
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

  const Magnitudes& magnitudes_;
  const loop::Body& body_;
  Slicer slicer_;
  std::vector<std::optional<Bias>> biases_;
  bool is_understood_ = true;
};

Masks::Masks(const StageGraph& stage_graph)
    : stage_graph_(stage_graph),
      sources_(find_sources(stage_graph)),
      magnitudes_(stage_graph, sources_, HUGE_VAL),
      likely_magnitudes_(stage_graph, sources_, 1) {}

std::optional<loop::Value> Masks::bias(const Attention& attention, loop::Builder& builder) const {
  // The product might be a second mask, and hide all the keys that the bias shows.
  if (!magnitudes_.has_ordinary_factors(attention.scores())) return std::nullopt;
  return BiasWriter(*this, attention.scores(), builder).write();
}

std::optional<loop::Body> Masks::bias_body(const Attention& attention) const {
  loop::Builder builder(stage_graph_.facts);
  const std::optional<loop::Value> value = bias(attention, builder);
  const bool hides_keys = value && !axes_used_by(builder.body(), {attention.key()}).empty() &&
                          likely_magnitudes_.of(builder.body(), value->id) >= -kHidingBias;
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
