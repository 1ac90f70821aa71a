#include "ops/indexing/scatter_mean.h"

namespace frit::ops {
namespace {

// The terms of each element's mean.
struct MeanTerms {
  Handle data;
  Handle updates;
  const ScatteredSum& sum;

  /// The sum of `part` of each term.
  Handle total(const std::function<Handle(Handle)>& part) const {
    const Handle start = part(data);
    return sum(start, part(updates));
  }
  Handle total_as(DType dtype) const {
    return total([dtype](Handle x) { return cast(x, dtype); });
  }
};

// Only a sum of float64s can overflow float64. Such a sum is taken again, of terms that are scaled
// so far down that no count of them overflows.
Handle mean_of_float_terms(const MeanTerms& terms, Handle counts) {
  const Handle divisors = cast(counts, DType::kFloat64);
  const Handle mean = terms.total_as(DType::kFloat64) / divisors;
  if (terms.data.dtype() != DType::kFloat64) return mean;
  const Handle factor = mean.like(0x1p-64);
  const Handle scaled = terms.total([&](Handle x) { return x * factor; });
  const Handle is_finite = call("Equal", {mean - mean, mean.like(0)});
  return where(is_finite, mean, scaled / divisors / factor);
}

Handle quotient_rounded_down(Handle dividend, Handle divisor) {
  return (dividend - call("Mod", {dividend, divisor})) / divisor;
}

// Terms of 64 bits are summed as two digits of 32 bits, which long division then takes in turn.
Handle mean_of_integer_terms(const MeanTerms& terms, Handle counts) {
  if (dtype_size(terms.data.dtype()) < 8) {
    return quotient_rounded_down(terms.total_as(DType::kInt64), counts);
  }
  const auto as_unsigned = [](Handle x) { return cast(x, DType::kUInt64); };
  const Handle high = terms.total([](Handle x) {
    return cast(call("BitShift", {x, x.like(32)}, {{"direction", std::string("RIGHT")}}),
                DType::kInt64);
  });
  const Handle low = terms.total(
      [&](Handle x) { return as_unsigned(call("BitwiseAnd", {x, x.like(UINT32_MAX)})); });
  const Handle base = low.like(0x1p32);
  const Handle carried = as_unsigned(call("Mod", {high, counts})) * base;
  const Handle upper = as_unsigned(quotient_rounded_down(high, counts)) * base;
  return upper + ((carried + low) / as_unsigned(counts));
}

}  // namespace

Handle scattered_mean(Handle data, Handle updates, const ScatteredSum& sum) {
  const MeanTerms terms{data, updates, sum};
  const Handle counts =
      terms.total([](Handle x) { return expand(size_value(*x.builder, 1), x.shape()); });
  return cast(is_float(data.dtype()) ? mean_of_float_terms(terms, counts)
                                     : mean_of_integer_terms(terms, counts),
              data.dtype());
}

}  // namespace frit::ops
