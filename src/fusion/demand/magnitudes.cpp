#include "fusion/demand/magnitudes.h"

#include <algorithm>
#include <cmath>

#include "base/ranges.h"

namespace frit::fusion {
namespace {

// Bounds how many stages back a value is traced.
constexpr int kMaxTracedStages = 8;

// The search stops at the first element that is not ordinary, which leaves the rest unknown.
double greatest_magnitude(const Constant& constant) {
  const Memory data = constant.data();
  double most = 0;
  for (int64_t i = 0, count = constant.size(); i < count; ++i) {
    const double element = std::abs(Scalar::load(constant.dtype(), data.get(), i).real());
    if (!std::islessequal(element, kOrdinaryMagnitude)) return HUGE_VAL;
    most = std::max(most, element);
  }
  return most;
}

bool is_large_literal(const Instruction& instruction) {
  return instruction.op == Op::kLiteral && is_float(instruction.dtype) &&
         std::abs(instruction.literal.real()) > kOrdinaryMagnitude;
}

}  // namespace

const Stage* Magnitudes::producer(ValueId id) const {
  const bool has_one = id < count_of(producers_) && producers_[id] != loop::kNone;
  return has_one ? &stage_graph_.definitions[producers_[id]].stage : nullptr;
}

double Magnitudes::of(const loop::Body& body, int id, int depth) const {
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
      case Op::kLoad: bounds[i] = of_value(body[i].ref, depth + 1); break;
      case Op::kNeg:
      case Op::kCast: bounds[i] = operand(0); break;
      case Op::kSelect: bounds[i] = std::max(operand(1), operand(2)); break;
      case Op::kMin:
      case Op::kMax: bounds[i] = std::max(operand(0), operand(1)); break;
      case Op::kAdd:
      case Op::kSub: bounds[i] = operand(0) + operand(1); break;
      case Op::kMul: bounds[i] = operand(0) * operand(1); break;
      default: break;
    }
    if (std::isnan(bounds[i])) bounds[i] = HUGE_VAL;
  }
  return bounds[id];
}

double Magnitudes::of_value(ValueId id, int depth) const {
  if (const auto known = bounds_.find(id); known != bounds_.end()) return known->second;
  const graph::Value& value = stage_graph_.graph[id];
  const Stage* stage = producer(id);
  double bound = HUGE_VAL;
  if (value.constant) {
    bound = greatest_magnitude(*value.constant);
  } else if (stage == nullptr && !is_float(value.type.dtype)) {
    bound = integer_bound_;
  } else if (stage != nullptr && stage->kind == Stage::Kind::kMap && depth < kMaxTracedStages) {
    bound = of(stage->body, stage->store().operands[0], depth);
  }
  return bounds_[id] = bound;
}

bool Magnitudes::is_ordinary(ValueId id, int depth) const {
  if (sources_[id] != Source::kActivation) return of_value(id, depth) <= kOrdinaryMagnitude;
  if (depth == kMaxTracedStages) return false;
  if (const auto known = are_ordinary_.find(id); known != are_ordinary_.end()) return known->second;
  const bool found = adds_no_mask(*producer(id), depth);
  return are_ordinary_[id] = found;
}

bool Magnitudes::has_ordinary_factors(const Stage& contraction) const {
  return std::ranges::none_of(contraction.inner, [&](const Instruction& factor) {
    const Stage* stage = factor.op == Op::kLoad ? producer(factor.ref) : nullptr;
    return is_large_literal(factor) ||
           (stage != nullptr && std::ranges::any_of(stage->body, is_large_literal));
  });
}

bool Magnitudes::adds_no_mask(const Stage& stage, int depth) const {
  const auto is_activation = [&](const Instruction& load) {
    return load.op == Op::kLoad && sources_[load.ref] == Source::kActivation;
  };
  const bool is_product_of_activations = stage.is_contraction() && has_ordinary_factors(stage) &&
                                         std::ranges::any_of(stage.inner, is_activation);
  if (stage.kind != Stage::Kind::kMap && !is_product_of_activations) return false;
  loop::Builder unused(stage_graph_.facts);
  const Slicer slicer(stage, stage.body, sources_, unused);
  for (int i = 0; i < count_of(stage.body); ++i) {
    const Instruction& instruction = stage.body[i];
    if (slicer.source(i) != Source::kActivation || !is_float(instruction.dtype)) continue;
    if (instruction.op == Op::kLoad && !is_ordinary(instruction.ref, depth + 1)) return false;
    const auto is_large = [&](int operand) {
      return operand != loop::kNone && slicer.source(operand) != Source::kActivation &&
             of(stage.body, operand, depth) > kOrdinaryMagnitude;
    };
    if (instruction.op != Op::kDiv && std::ranges::any_of(instruction.operands, is_large)) {
      return false;
    }
  }
  return true;
}

}  // namespace frit::fusion
