#include "passes/requantize.h"

#include <algorithm>
#include <cmath>

#include "ops/quantized/words.h"

namespace frit::passes {
namespace {

using graph::call;
using graph::Handle;

// Where terms cancel, their rounding errors stay. Terms of up to this many steps leave less than a
// hundredth of a step.
constexpr double kMaxCancellingSteps = 0x1p15;
// Up to this many steps, a number can be rounded to int32 and get its zero point.
constexpr double kMaxRoundedSteps = 0x1p30;
// A sum of two dequantised operands is three operators deep. The limit keeps the search short.
constexpr int kMaxDepth = 4;

// A tensor, with a bound on its magnitudes.
struct Bounded {
  Handle value;
  double bound = 0;
};

std::optional<Bounded> constant_operand(const Match& match, int operand) {
  const ConstantPtr constant = match.constant(operand);
  if (!constant) return std::nullopt;
  const Memory data = constant->data();
  double bound = 0;
  for (int64_t i = 0; i < constant->size(); ++i) {
    const double magnitude = std::abs(Scalar::load(constant->dtype(), data.get(), i).real());
    bound = std::isnan(magnitude) ? INFINITY : std::max(bound, magnitude);
  }
  return Bounded{ops::cast(match.input(operand), DType::kFloat32), bound};
}

Bounded operator*(const Bounded& a, const Bounded& b) {
  return {a.value * b.value, a.bound * b.bound};
}

// What `ops::shifted_to` adds to each byte.
int64_t shift_between(DType from, DType to) {
  return Scalar::lowest(to).integer() - Scalar::lowest(from).integer();
}

// A value in steps, as a constant plus tensors of integers times constants.
class LinearForm {
 public:
  explicit LinearForm(const Match& requantize)
      : shape_(requantize.shape(0)), stored_(requantize.target().dot_bytes) {}

  /// Adds the operand times `factor`. Returns false if the operand has no such form.
  bool add(const Match& match, int operand, const Bounded& factor, int depth = 0) {
    if (!(factor.bound < kMaxRoundedSteps) || depth > kMaxDepth) return false;
    if (const std::optional<Bounded> constant = fitting_constant(match, operand)) {
      add_offset(*constant * factor);
      return true;
    }
    if (match.shape(operand) != shape_) return false;
    if (const std::optional<Match> sum = match.producer(operand, "Add")) {
      return add(*sum, 0, factor, depth + 1) && add(*sum, 1, factor, depth + 1);
    }
    if (const std::optional<Match> product = match.producer(operand, "Mul")) {
      const std::optional<Bounded> scale = fitting_constant(*product, 1);
      return scale && add(*product, 0, *scale * factor, depth + 1);
    }
    const std::optional<Match> cast = match.producer(operand, "Cast");
    if (!cast || cast->dtype(0) != DType::kInt32) return false;
    if (!add_centered_bytes(*cast, factor)) terms_.push_back({{cast->input(0), 0x1p31}, factor});
    return true;
  }

  /// Whether the terms cancel too little to move a result by a step.
  bool is_accurate() const {
    return !terms_.empty() && bound() - largest_term() <= kMaxCancellingSteps;
  }
  bool has_offset() const { return offset_.has_value(); }

  double bound() const {
    double total = offset_ ? offset_->bound : 0;
    for (const Term& term : terms_) total += term.bound();
    return total;
  }

  Handle value(double shift) const {
    std::optional<Handle> total;
    if (offset_) total = offset_->value + offset_->value.like(shift);
    for (const auto& [integers, factor] : terms_) {
      const Handle x = ops::cast(integers.value, DType::kFloat32);
      total = total ? call("frit.MulAdd", {x, factor.value, *total}) : x * factor.value;
    }
    return *total;
  }

 private:
  struct Term {
    Bounded integers;
    Bounded factor;

    double bound() const { return integers.bound * factor.bound; }
  };

  double largest_term() const { return std::ranges::max(terms_, {}, &Term::bound).bound(); }

  // Combining the constants in another order must need no new guard.
  std::optional<Bounded> fitting_constant(const Match& match, int operand) const {
    const graph::Shape shape = match.shape(operand);
    const auto fits = [](const sym::Expr& size, const sym::Expr& whole) {
      return size == 1 || size == whole;
    };
    if (!std::equal(shape.rbegin(), shape.rend(), shape_.rbegin(), fits)) return std::nullopt;
    return constant_operand(match, operand);
  }

  void add_offset(const Bounded& more) {
    offset_ = offset_ ? Bounded{offset_->value + more.value, offset_->bound + more.bound} : more;
  }

  // The bytes are read in the dtype that their producer is likely to store.
  bool add_centered_bytes(const Match& cast, const Bounded& factor) {
    const std::optional<Match> difference = cast.producer(0, "Sub");
    const std::optional<Match> widened =
        difference ? difference->producer(0, "Cast") : std::nullopt;
    if (!widened || !ops::kByteTypes.contains(widened->dtype(0)) || widened->shape(0) != shape_)
      return false;
    const std::optional<Bounded> zero_point = fitting_constant(*difference, 1);
    if (!zero_point) return false;
    const auto shift = static_cast<double>(shift_between(widened->dtype(0), stored_));
    terms_.push_back({{ops::shifted_to(widened->input(0), stored_), UINT8_MAX}, factor});
    const Handle negated = zero_point->value.like(-shift) - zero_point->value;
    add_offset(Bounded{negated, zero_point->bound + std::abs(shift)} * factor);
    return true;
  }

  graph::Shape shape_;
  DType stored_;
  std::vector<Term> terms_;
  std::optional<Bounded> offset_;
};

// The operand of a Relu or a Clip, with the limits that it puts on the steps.
struct Clipped {
  Match reader;
  int operand = 0;
  double low = -INFINITY;
  double high = INFINITY;
};

Clipped before_clipping(const Match& requantize, float reciprocal) {
  Clipped found{requantize};
  const auto peel = [&](std::string_view op, double& limit) {
    const std::optional<Match> clip = found.reader.producer(found.operand, op);
    if (!clip || clip->operand_count() != 2 || clip->rank(0) != 0 || reciprocal < 0) return;
    const ConstantPtr bound = clip->value(0).constant;
    if (!bound || std::isnan(bound->element(0).real())) return;
    limit = static_cast<float>(bound->element(0).real()) * reciprocal;
    found.reader = *clip;
    found.operand = 1;
  };
  peel("Min", found.high);
  peel("Max", found.low);
  return found;
}

// The range of the stored bytes, in steps from a given origin.
struct Grid {
  DType dtype;
  int64_t zero_point;

  double low() const { return static_cast<double>(Scalar::lowest(dtype).integer() - zero_point); }
  double high() const { return static_cast<double>(Scalar::highest(dtype).integer() - zero_point); }
  Handle rounded(Handle steps) const {
    return call("frit.RoundToBytes", {steps}, {{"zero_point", zero_point}, {"dtype", dtype}});
  }
};

// An even part of the zero point can be added before rounding, since it moves no tie.
std::optional<Handle> from_integers(const Match& requantize, float reciprocal, Grid grid) {
  const Clipped clipped = before_clipping(requantize, reciprocal);
  LinearForm form(requantize);
  const Bounded factor{requantize.input(0).like(reciprocal), std::abs(reciprocal)};
  if (!form.add(clipped.reader, clipped.operand, factor) || !form.is_accurate())
    return std::nullopt;
  const int64_t even_part = form.has_offset() ? grid.zero_point & ~int64_t{1} : 0;
  const auto shift = static_cast<double>(even_part);
  grid.zero_point -= even_part;

  Handle steps = form.value(shift);
  const auto limit = [&](std::string_view op, double bound) {
    steps = call(op, {steps.like(std::clamp(bound + shift, grid.low(), grid.high())), steps});
  };
  const bool may_be_huge = form.bound() > kMaxRoundedSteps;
  if (may_be_huge || clipped.low + shift > grid.low()) limit("Max", clipped.low);
  if (may_be_huge || clipped.high + shift < grid.high()) limit("Min", clipped.high);
  return grid.rounded(steps);
}

// A NaN gives the byte 0 of the result's own dtype, which for uint8 the lower limit does by itself.
Handle from_floats(const Match& requantize, float reciprocal, const Grid& grid, double zero_point) {
  Handle steps = requantize.input(0) * requantize.input(0).like(reciprocal);
  if (is_signed(requantize.dtype(2))) {
    steps = ops::where(call("Equal", {steps, steps}), steps, steps.like(-zero_point));
  }
  const Handle low = steps.like(grid.low());
  steps = ops::where(call("Less", {low, steps}), steps, low);
  return grid.rounded(call("Min", {steps.like(grid.high()), steps}));
}

}  // namespace

// The bytes are computed in the dtype that dot products read. The shift to the result's dtype then
// cancels with the reader's shift back.
std::optional<Handle> requantize_quickly(const Match& requantize) {
  const ConstantPtr scale = requantize.constant(1);
  const ConstantPtr zero_point = requantize.constant(2);
  if (!scale || !zero_point) return std::nullopt;
  const float reciprocal = 1 / static_cast<float>(scale->element(0).real());
  if (!std::isnormal(reciprocal)) return std::nullopt;
  const DType dtype = requantize.dtype(2);
  const DType stored = requantize.target().dot_bytes;
  const Grid grid{stored, zero_point->element(0).integer() + shift_between(dtype, stored)};
  const std::optional<Handle> bytes = from_integers(requantize, reciprocal, grid);
  return ops::shifted_to(
      bytes ? *bytes : from_floats(requantize, reciprocal, grid, zero_point->element(0).real()),
      dtype);
}

}  // namespace frit::passes
