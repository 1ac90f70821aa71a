#include "ops/reduce/histc_primitives.h"

#include <bit>
#include <cmath>

#include "ops/reduce/parts.h"
#include "ops/reduce/wide_integer.h"

namespace frit::ops {
namespace {

// The operands of the primitives that settle the range: Histc's two numbers, which are int64s or
// float64s, and the least and the greatest element.
enum RangeOperand : uint8_t { kGivenMin, kGivenMax, kLeast, kGreatest };

// Follows `Counter` and `count_alike` of the native kernel.
loop::Value float_bin_element(Element& e) {
  const auto real = [&](int operand) { return cast(e.input(operand), DType::kFloat64); };
  const loop::Value x = real(kGreatest + 1);
  const loop::Value one = x.like(1);
  const loop::Value takes_own = equal(real(kGivenMin), real(kGivenMax));
  loop::Value low = select(takes_own, real(kLeast), real(kGivenMin));
  loop::Value high = select(takes_own, real(kGreatest), real(kGivenMax));
  e.check(
      (x.like(-HUGE_VAL) < low) & (high < x.like(HUGE_VAL)),
      "takes its range from its input x, which holds NaN or an infinity: give it a min and a max");
  const loop::Value is_alike = equal(low, high);
  const loop::Value is_middle = is_alike & !((low - one < low) & (high < high + one));
  low = select(is_alike, low - one, low);
  high = select(is_alike, high + one, high);

  const int64_t count = e.integer("bins");
  const loop::Value bins = x.like(static_cast<double>(count));
  const loop::Value shrink = select((high - low) * bins < x.like(0x1p1023), one, x.like(0x1p-64));
  const loop::Value place =
      ((x * shrink) - (low * shrink)) * bins / ((high * shrink) - (low * shrink));
  const loop::Value bin =
      select((low <= x) & (x <= high), apply(Op::kMin, place, bins - one), bins);
  return select(is_middle, e.builder().index(count / 2), cast(bin, DType::kInt64));
}

// significand * 2^exponent, in two int64s.
struct ExactNumber {
  loop::Value significand;
  loop::Value exponent;

  static ExactNumber of(loop::Value number) {
    if (!is_float(number.type())) return {number, number.like(0)};
    const loop::Value bits = bit_cast(apply(Op::kAbs, number), DType::kUInt64);
    const loop::Value field = apply(Op::kMax, bits >> bits.like(52), bits.like(1));
    const loop::Value size = cast(bits - ((field - bits.like(1)) << bits.like(52)), DType::kInt64);
    return {select(number < number.like(0), -size, size),
            cast(field, DType::kInt64) - size.like(1075)};
  }
};

loop::Value are_equal_numbers(loop::Value a, loop::Value b) {
  if (a.type() == b.type()) return equal(a, b);
  if (is_float(b.type())) std::swap(a, b);
  return equal(a, cast(b, a.type())) & equal(cast(a, b.type()), b) & (a < a.like(0x1p63));
}

// significand * 2^exponent.
struct WideNumber {
  WideInteger significand;
  loop::Value exponent;
};

// a + b, rounded up, in the way that `sum_up` of histogram_exact.cpp explains.
WideInteger rounded_up_sum(const WideNumber& a, const WideNumber& b) {
  const loop::Value finer = apply(Op::kMin, a.exponent, b.exponent);
  const loop::Value coarser = apply(Op::kMax, a.exponent, b.exponent);
  const loop::Value unit = apply(Op::kMin, apply(Op::kMax, finer, finer.like(0)), coarser);
  return (a.significand.scaled_up(a.exponent - unit) + b.significand.scaled_up(b.exponent - unit))
      .scaled_up(unit);
}

// The result is [bins + 1, 2]: both halves of the least x * bins that lies in each bin, and then of
// the least that lies past the range. A range of one value has only its middle bin.
loop::Value integer_edges_element(Element& e) {
  const int64_t count = e.integer("bins");
  const loop::Value bins = e.builder().index(count);
  const loop::Value takes_own = are_equal_numbers(e.load(kGivenMin, {}), e.load(kGivenMax, {}));
  const auto bound = [&](int given, int own) {
    const ExactNumber number = ExactNumber::of(e.load(given, {}));
    return ExactNumber{select(takes_own, cast(e.load(own, {}), DType::kInt64), number.significand),
                       select(takes_own, bins.like(0), number.exponent)};
  };
  const ExactNumber low = bound(kGivenMin, kLeast);
  const ExactNumber high = bound(kGivenMax, kGreatest);
  const loop::Value is_alike = takes_own & equal(low.significand, high.significand);
  const loop::Value edge = e.builder().index(e.index()[0]);
  const loop::Value is_end = equal(edge, bins) | (is_alike & (e.builder().index(count / 2) < edge));

  // The least integer above h is 1 - ceil(-h).
  const loop::Value steps = select(is_end, bins, edge);
  const WideInteger of_high = WideInteger::product(high.significand, steps);
  const WideInteger sum =
      rounded_up_sum({WideInteger::product(low.significand, bins - steps), low.exponent},
                     {select(is_end, -of_high, of_high), high.exponent});
  const WideInteger found =
      select(is_end, WideInteger{sum.low.like(0), sum.low.like(1)} + -sum, sum);
  return select(e.builder().test(sym::equal(e.index()[1], 0)), found.high, found.low);
}

// A binary search for the last edge that the element reaches.
loop::Value integer_bin_element(Element& e) {
  const int64_t count = e.shape(0)[0].offset() - 1;
  const loop::Value bins = e.builder().index(count);
  const WideInteger scaled = WideInteger::product(cast(e.input(1), DType::kInt64), bins);
  const auto reaches = [&](loop::Value edge) {
    const Expr position = e.builder().bind(edge, count + 1);
    return WideInteger{e.load(0, {position, 0}), e.load(0, {position, 1})} <= scaled;
  };
  loop::Value bin = bins.like(0);
  for (uint64_t step = std::bit_floor(static_cast<uint64_t>(count)); step > 0; step /= 2) {
    const loop::Value next = apply(Op::kMin, bin + bin.like(static_cast<double>(step)), bins);
    bin = select(reaches(next), next, bin);
  }
  return select(reaches(bins.like(0)), bin, bins);
}

OpDef with_range_operands(OpDef op) {
  return op.input("min", kNumericTypes)
      .input("max", kNumericTypes)
      .input("least")
      .input("greatest")
      .required_attribute<int64_t>("bins");
}

Type bins_type(const Inference& call) {
  return {DType::kInt64, call.shape(call.operand_count() - 1)};
}

}  // namespace

Handle histc_of_primitives(const Expansion& histc) {
  const int64_t bins = histc.integer("bins");
  const Handle x = reshape(histc.input(0), {sym::product(histc.shape(0))});
  const auto extreme = [&](std::string_view how) {
    const std::optional<Handle> in_parts = reduce_in_parts(x, how, {0});
    return reshape(in_parts ? *in_parts : reduce(x, how, {0}), {});
  };
  Handles operands{histc.number("min"), histc.number("max"), extreme("min"), extreme("max")};
  if (is_float(x.dtype())) operands.push_back(x);
  const Handle positions =
      is_float(x.dtype())
          ? call("frit.FloatBins", operands, {{"bins", bins}})
          : call("frit.IntegerBins", {call("frit.IntegerEdges", operands, {{"bins", bins}}), x});
  const Handle counts =
      call("ScatterElements",
           {expand(positions.like(0), {bins + 1}), positions, expand(positions.like(1), x.shape())},
           {{"reduction", std::string("add")}});
  return slice(counts, 0, 0, bins);
}

void add_histc_primitives(Registry& registry) {
  registry.add(with_range_operands(OpDef("frit.FloatBins", "The bin of each float in a histogram."))
                   .input("x")
                   .output("bins")
                   .dtypes(kFloatTypes)
                   .shape(bins_type)
                   .lower(float_bin_element));
  registry.add(with_range_operands(
                   OpDef("frit.IntegerEdges", "Where each bin of a histogram of integers starts."))
                   .output("edges")
                   .dtypes(kIntegerTypes)
                   .shape([](Inference& call) {
                     return Type{DType::kUInt64, {call.integer("bins") + 1, 2}};
                   })
                   .lower(integer_edges_element));
  registry.add(OpDef("frit.IntegerBins", "The bin of each integer among the edges of a histogram.")
                   .input("edges", DTypeSet{DType::kUInt64})
                   .input("x")
                   .output("bins")
                   .dtypes(kIntegerTypes)
                   .shape(bins_type)
                   .lower(integer_bin_element));
}

}  // namespace frit::ops
