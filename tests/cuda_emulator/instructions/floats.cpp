// Floating-point arithmetic whose results IEEE 754 defines.
#include "instructions/decoder.h"
#include "instructions/formats.h"
#include "instructions/lanewise.h"

namespace emulator {
namespace {

// As in PTX, a number wins over a NaN, and -0 is below +0.
template <class T>
T smaller(T a, T b) {
  const T equal = from_lane<T>(to_lane(a) | to_lane(b));
  return a == b ? equal : (a < b) | std::isnan(b) ? a : b;
}

template <class T>
T larger(T a, T b) {
  return -smaller(-a, -b);
}

// Each operation is a function of three sources, and ignores those that it does not have.
constexpr auto kAdd = [](auto a, auto b, auto) { return a + b; };
constexpr auto kSubtract = [](auto a, auto b, auto) { return a - b; };
constexpr auto kMultiply = [](auto a, auto b, auto) { return a * b; };
constexpr auto kDivide = [](auto a, auto b, auto) { return a / b; };
constexpr auto kFusedMultiplyAdd = [](auto a, auto b, auto c) { return std::fma(a, b, c); };
constexpr auto kNegate = [](auto a, auto, auto) { return -a; };
constexpr auto kAbsolute = [](auto a, auto, auto) { return std::fabs(a); };
constexpr auto kReciprocal = [](auto a, auto, auto) { return 1 / a; };
constexpr auto kSquareRoot = [](auto a, auto, auto) { return std::sqrt(a); };
constexpr auto kMinimum = [](auto a, auto b, auto) { return smaller(a, b); };
constexpr auto kMaximum = [](auto a, auto b, auto) { return larger(a, b); };
constexpr auto kMinimumOrNan = [](auto a, auto b, auto) {
  return std::isunordered(a, b) ? a + b : smaller(a, b);
};
constexpr auto kMaximumOrNan = [](auto a, auto b, auto) {
  return std::isunordered(a, b) ? a + b : larger(a, b);
};

// A double has over twice the precision of the narrower types, so rounding its sum, product,
// quotient or root a second time does no harm. That does not hold for a fused multiply-add.
template <class Operation>
double in_doubles(const Instruction& instruction, double a, double b, double c) {
  if (!std::is_same_v<const Operation, decltype(kFusedMultiplyAdd)> || instruction.type == kF64 ||
      instruction.rounding != Rounding::kNearest) {
    return Operation()(a, b, c);
  }
  // The product is exact. Knuth's two-sum finds the error of the sum, which is then rounded to odd.
  const double product = a * b;
  const double sum = product + c;
  const double part = sum - product;
  const double error = (product - (sum - part)) + (c - part);
  if (error == 0 || !std::isfinite(sum) || std::bit_cast<uint64_t>(sum) % 2 != 0) return sum;
  return std::nextafter(sum, error > 0 ? INFINITY : -INFINITY);
}

template <class T, int kSources, class Operation>
Handler vectorised() {
  if constexpr (kSources == 1) {
    return lanewise<T, T>([](T a) { return canonical(Operation()(a, a, a)); });
  } else if constexpr (kSources == 2) {
    return lanewise<T, T, T>([](T a, T b) { return canonical(Operation()(a, b, b)); });
  } else {
    return lanewise<T, T, T, T>([](T a, T b, T c) { return canonical(Operation()(a, b, c)); });
  }
}

template <int kSources, class Operation>
void emit_float(Decoder& decoder, Operation /*operation*/) {
  const Type type = decoder.take_type();
  Instruction instruction{.rounding = decoder.take_rounding().value_or(Rounding::kNearest),
                          .flushes = decoder.take("ftz"),
                          .saturates = decoder.take("sat"),
                          .clamps_negatives = decoder.take("relu"),
                          .type = type};
  const bool plain = instruction.rounding == Rounding::kNearest && !instruction.flushes &&
                     !instruction.saturates && !instruction.clamps_negatives;
  if (plain && type == kF32) {
    instruction.run = vectorised<float, kSources, Operation>();
  } else if (plain && type == kF64) {
    instruction.run = vectorised<double, kSources, Operation>();
  } else {
    instruction.scalar = on_floats<in_doubles<Operation>>;
  }
  if constexpr (kSources == 1) decoder.emit(instruction, type, {type});
  if constexpr (kSources == 2) decoder.emit(instruction, type, {type, type});
  if constexpr (kSources == 3) decoder.emit(instruction, type, {type, type, type});
}

}  // namespace

void decode_float_arithmetic(Decoder& decoder) {
  const std::string_view name = decoder.statement.name;
  if (decoder.has("approx") || decoder.has("full")) return decode_approximation(decoder);
  if (!decoder.peek_type().is_float()) decoder.reject();
  if (name == "add" || name == "sub" || name == "mul") {
    if (decoder.peek_type().element() == kBf16) decoder.require_sm_90();
  }
  if (name == "add") return emit_float<2>(decoder, kAdd);
  if (name == "sub") return emit_float<2>(decoder, kSubtract);
  if (name == "mul") return emit_float<2>(decoder, kMultiply);
  if (name == "div") return emit_float<2>(decoder, kDivide);
  if (name == "fma" || name == "mad") return emit_float<3>(decoder, kFusedMultiplyAdd);
  if (name == "neg") return emit_float<1>(decoder, kNegate);
  if (name == "abs") return emit_float<1>(decoder, kAbsolute);
  if (name == "rcp") return emit_float<1>(decoder, kReciprocal);
  if (name == "sqrt") return emit_float<1>(decoder, kSquareRoot);
  if (name == "min" && decoder.take("NaN")) return emit_float<2>(decoder, kMinimumOrNan);
  if (name == "max" && decoder.take("NaN")) return emit_float<2>(decoder, kMaximumOrNan);
  if (name == "min") return emit_float<2>(decoder, kMinimum);
  if (name == "max") return emit_float<2>(decoder, kMaximum);
  decoder.reject();
}

}  // namespace emulator
