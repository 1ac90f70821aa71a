// Conversion between floats and the integers that stand for them.
#include "ops/quantized/quantization.h"

#include <fmt/core.h>

namespace frit::ops {
namespace {

constexpr int kScale = 1;
constexpr int kZeroPoint = 2;
constexpr DTypeSet kPowerOfTwoType{DType::kFloat8E8M0};

void check_block_size(const graph::Call& call) {
  if (call.integer("block_size") < 0 || call.integer("block_size") > sym::kMaxSize) {
    call.invalid(fmt::format("has a block_size of {}", call.integer("block_size")));
  }
}

// Repeats each entry along the axis for a whole block. The last block may be short.
Handle spread_over_blocks(const Expansion& x, Handle parameter, int axis) {
  const int64_t block_size = x.integer("block_size");
  const Shape whole = x.shape(0);
  Shape shape = whole;
  shape[axis] = sym::ceil_div(whole[axis], block_size);
  if (parameter.rank() != x.rank(0)) x.invalid("needs blocked scales of its input's rank");
  for (int i = 0; i < x.rank(0); ++i) {
    x.env().require(sym::equal(parameter.shape()[i], shape[i]),
                    "a scale and a zero point for each block");
  }
  Shape split = shape;
  split.insert(split.begin() + axis + 1, 1);
  const Handle single = reshape(parameter, split);
  split[axis + 1] = block_size;
  shape[axis] = shape[axis] * block_size;
  return slice(reshape(expand(single, split), shape), axis, 0, whole[axis]);
}

// A scale or a zero point, in a shape that broadcasts against the first operand.
Handle spread(const Expansion& x, Handle parameter) {
  const Expr count = sym::product(parameter.shape());
  const bool is_blocked = x.integer("block_size") != 0;
  // A vector has no axis 1, which is the default axis, so a vector has one scale.
  const bool lacks_axis = x.rank(0) < 2 && x.integer("axis") == 1;
  if (parameter.rank() == 0 || (!is_blocked && (count == 1 || lacks_axis))) {
    x.env().require(sym::equal(count, 1), "one scale and one zero point, or an axis for them");
    return reshape(parameter, {});
  }
  const int axis = x.axis(x.integer("axis"), x.rank(0));
  if (is_blocked) return spread_over_blocks(x, parameter, axis);
  if (parameter.rank() != 1) x.invalid("needs a block_size, or a scalar or a vector as its scale");
  Shape shape(x.rank(0) - axis, 1);
  shape[0] = count;
  require_fits(x, shape, x.shape(0));
  return reshape(parameter, shape);
}

DType dtype_attribute(const Expansion& x, std::string_view name, DType otherwise,
                      DTypeSet allowed) {
  if (!x.has_attribute(name)) return otherwise;
  const DType dtype = x.attribute<DType>(name);
  if (!allowed.contains(dtype)) {
    x.invalid(fmt::format("has the {} {}, but needs one of {}", name, dtype_name(dtype),
                          allowed.to_string()));
  }
  return dtype;
}

// The scale's dtype, or float32 for a scale that is a power of two.
DType scale_dtype(const Expansion& x) {
  return is_narrow(x.dtype(kScale)) ? DType::kFloat32 : x.dtype(kScale);
}

// A cast to a narrow integer wraps, so the steps are clamped first. A narrow float's zero point is
// subtracted with the other sign, which keeps a -0.
Handle to_narrow_grid(Handle steps, Handle zero_point, bool saturates) {
  const DType dtype = zero_point.dtype();
  if (kNarrowFloatTypes.contains(dtype)) {
    const Handle shifted = steps - (steps.like(0) - cast(zero_point, steps.dtype()));
    return call("Cast", {shifted}, {{"to", dtype}, {"saturate", int64_t{saturates ? 1 : 0}}});
  }
  const Handle bytes = to_grid(steps, widen(zero_point));
  const int count = 1 << dtype_bits(dtype);
  const int least = is_signed(bytes.dtype()) ? -count / 2 : 0;
  return cast(call("Clip", {bytes, bytes.like(least), bytes.like(least + count - 1)}), dtype);
}

Handle quantize_linear(Expansion& x) {
  const DType implied = x.has(kZeroPoint) ? x.dtype(kZeroPoint) : DType::kUInt8;
  const DType dtype = dtype_attribute(x, "output_dtype", implied, kGridTypes);
  // float64 holds every int32, and the quotient keeps its fraction for rounding.
  const DType natural = is_float(scale_dtype(x)) ? scale_dtype(x) : DType::kFloat64;
  const DType precision = dtype_attribute(x, "precision", natural, kFloatTypes);
  const Handle scale = spread(x, x.input(kScale));
  const Handle zero_point = spread(x, zero_point_input(x, kZeroPoint, dtype));
  const auto rounded = [&](Handle value) { return widen(cast(value, precision)); };
  const Handle steps = rounded(rounded(x.input(0)) / rounded(scale));
  return is_narrow(dtype) ? to_narrow_grid(steps, zero_point, x.flag("saturate"))
                          : to_grid(steps, zero_point);
}

Handle dequantize_linear(Expansion& x) {
  const DType dtype = dtype_attribute(x, "output_dtype", scale_dtype(x), kScaleTypes);
  return cast(dequantize(x.input(0), dequantization_of(x)), dtype);
}

Type with_stated_dtype(const Inference& call) {
  return {call.attribute<DType>("dtype"), call.shape(0)};
}

// The operand must be within 2^30 of 0.
loop::Value rounded_byte_element(Element& e) {
  const loop::Value whole = apply(Op::kRoundToInt, e.input(0));
  return narrow(whole + whole.like(static_cast<double>(e.integer("zero_point"))), e.result().dtype);
}

// The table is read in words, since vectors gather and permute words far faster than bytes.
loop::Value looked_up_element(Element& e) {
  const loop::Value byte = cast(bit_cast(e.input(0), DType::kUInt8), DType::kUInt32);
  const loop::Value position = cast(byte >> byte.like(2), DType::kInt64);
  const loop::Value word = e.load(1, {e.builder().bind(position, e.shape(1)[0])});
  return cast(word >> ((byte << byte.like(3)) & byte.like(24)), e.result().dtype);
}

OpDef with_granularity(OpDef definition) {
  return definition.attribute("axis", 1)
      .attribute("block_size", 0)
      .optional_attribute<DType>("output_dtype")
      .check(check_block_size);
}

}  // namespace

Handle zero_point_input(const Expansion& call, int operand, DType dtype) {
  if (!call.has(operand)) return call.builder().scalar(Scalar::from_integer(dtype, 0));
  if (call.dtype(operand) != dtype) {
    call.invalid(fmt::format("has a zero point of {} for values of {}",
                             dtype_name(call.dtype(operand)), dtype_name(dtype)));
  }
  return call.input(operand);
}

Quantization per_tensor(const Expansion& call, int scale, DType dtype) {
  const auto as_scalar = [&](Handle parameter) {
    call.env().require(sym::equal(sym::product(parameter.shape()), 1),
                       "one scale and one zero point for the whole tensor");
    return reshape(parameter, {});
  };
  return {as_scalar(call.input(scale)), as_scalar(zero_point_input(call, scale + 1, dtype))};
}

Quantization dequantization_of(const Expansion& call) {
  const Handle scale = spread(call, call.input(kScale));
  return {scale, spread(call, zero_point_input(call, kZeroPoint, call.dtype(0)))};
}

Handle centered(Handle values, Handle zero_point) {
  const Handle wide = cast(values, DType::kInt32);
  return wide - cast(zero_point, DType::kInt32);
}

Handle dequantize(Handle values, const Quantization& quantization) {
  const Handle steps = kNarrowFloatTypes.contains(values.dtype())
                           ? widen(values) - widen(quantization.zero_point)
                           : cast(centered(values, quantization.zero_point), DType::kFloat32);
  return steps * widen(quantization.scale);
}

// A cast from a float saturates.
Handle to_grid(Handle steps, Handle zero_point) {
  const Handle whole = call("Round", {steps});
  return cast(whole + cast(zero_point, steps.dtype()), zero_point.dtype());
}

Handle quantize(Handle x, const Quantization& quantization) {
  return to_grid(x / quantization.scale, quantization.zero_point);
}

// Any scale suits a tensor that is empty or all zeros, and ONNX Runtime's scale for such a tensor
// is 1.
Quantization covering(Handle x, Coverage coverage) {
  const Handle zero = x.like(0);
  // Reduces each row first, since threads can share the rows.
  const auto extreme = [&](std::string_view how) {
    const Handle of_rows = reduce(x, how, axis_range(std::max(x.rank() - 1, 0), x.rank()));
    if (coverage == Coverage::kEachRow) return of_rows;
    return reshape(reduce(of_rows, how, axis_range(0, x.rank())), {});
  };
  const Handle least = call("Min", {extreme("min"), zero});
  const Handle greatest = call("Max", {extreme("max"), zero});
  const Handle step = (greatest - least) / x.like(UINT8_MAX);
  const Handle is_zero = call("Equal", {step, zero});
  const Handle scale = where(is_zero, x.like(1), step);
  return {scale, cast(call("Round", {zero - (least / scale)}), DType::kUInt8)};
}

void add_quantization(Registry& registry) {
  registry.add(with_granularity(
                   OpDef("QuantizeLinear", "round(x / y_scale) + y_zero_point, which saturates."))
                   .input("x")
                   .input("y_scale", kScaleTypes | kInt32Type | kPowerOfTwoType)
                   .optional_input("y_zero_point", kGridTypes)
                   .trait(Trait::kMakesCodes)
                   .output("y")
                   .dtypes(kScaleTypes | kInt32Type)
                   .optional_attribute<DType>("precision")
                   // The attribute saturate concerns only 8-bit floats.
                   .attribute("saturate", 1)
                   .decompose(quantize_linear));
  registry.add(with_granularity(OpDef("DequantizeLinear", "(x - x_zero_point) * x_scale."))
                   .input("x")
                   .input("x_scale", kScaleTypes | kPowerOfTwoType)
                   .optional_input("x_zero_point")
                   .output("y")
                   .dtypes(kGridTypes | kInt32Type)
                   .trait(Trait::kWidens)
                   .decompose(dequantize_linear));
  registry.add(
      OpDef("frit.Requantize", "Quantises the float32 result of a quantised operator.")
          .input("x")
          .input("y_scale")
          .input("y_zero_point", kByteTypes)
          .output("y")
          .dtypes(kFloat32Type)
          .decompose([](Expansion& x) { return quantize(x.input(0), {x.input(1), x.input(2)}); }));
  registry.add(unary("frit.RoundToBytes", "round(X) + zero_point, which saturates.", kFloat32Type)
                   .required_attribute<int64_t>("zero_point")
                   .required_attribute<DType>("dtype")
                   .shape(with_stated_dtype)
                   .lower(rounded_byte_element));
  registry.add(binary("frit.MulAdd", "A * B + addend, rounded once or twice.", kFloat32Type)
                   .input("addend")
                   .lower([](Element& e) {
                     const loop::Value a = e.input(0);
                     const loop::Value b = e.input(1);
                     return multiply_add(a, b, e.input(2));
                   }));
  registry.add(OpDef("frit.LookUp", "For each byte, its entry in a table of 256 bytes.")
                   .input("bytes", kByteTypes)
                   .input("table", DTypeSet{DType::kUInt32})
                   .output("entries")
                   .required_attribute<DType>("dtype")
                   .trait(Trait::kKeepsAxes)
                   .shape(with_stated_dtype)
                   .lower(looked_up_element));
  registry.add(OpDef("DynamicQuantizeLinear",
                     "Quantises to uint8, with a scale and a zero point that suit x's own range.")
                   .input("x")
                   .output("y")
                   .output("y_scale")
                   .output("y_zero_point")
                   .dtypes(kFloat32Type)
                   .decompose_all([](Expansion& x) {
                     const Quantization found = covering(x.input(0));
                     return std::vector{quantize(x.input(0), found), found.scale, found.zero_point};
                   }));
}

}  // namespace frit::ops
