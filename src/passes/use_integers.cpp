// A file in QDQ form has float operators between DequantizeLinear and QuantizeLinear. These rules
// move each DequantizeLinear behind its operator, which then works on bytes. The float result is
// never in memory: fusion makes an epilogue of the scale, the bias, any activation and the
// QuantizeLinear. So no rule has to look at what follows its operator.
#include <fmt/core.h>

#include <array>
#include <cmath>

#include "ops/conv/window.h"
#include "ops/linalg/matmul.h"
#include "ops/quantized/quantized_products.h"
#include "passes/quantized_operand.h"
#include "passes/requantize.h"

namespace frit::passes {
namespace {

using graph::call;
using graph::Handle;
using graph::Shape;
using Replacement = std::optional<Handle>;

// An int32 holds the sum of this many products of two differences of bytes.
constexpr int64_t kMaxTerms = INT32_MAX / (UINT8_MAX * UINT8_MAX);

bool sum_fits(const Match& match, const sym::Expr& terms) {
  return match.env().facts().proves(sym::at_most(terms, kMaxTerms));
}

std::nullopt_t stays_float(const Match& match, std::string_view cause) {
  return match.refuse(fmt::format("it stays in floats, because {}", cause));
}

constexpr std::string_view kMayOverflow = "its sums may not fit in int32";

Handle as_scalar(Handle parameter) { return ops::reshape(parameter, {}); }

// A scalar, or a vector along the one axis on which the parameter changes.
Handle flattened(Handle parameter) {
  const sym::Expr count = sym::product(parameter.shape());
  return count == 1 ? as_scalar(parameter) : ops::reshape(parameter, {count});
}

// The dtype in which the scales of two operands can be multiplied without overflow or underflow.
DType scaling_dtype(const QuantizedOperand& a, const QuantizedOperand& b) {
  const auto is_moderate = [](double scale) {
    return scale == 0 || (std::abs(scale) > 0x1p-60 && std::abs(scale) < 0x1p60);
  };
  return a.all_scales(is_moderate) && b.all_scales(is_moderate) ? DType::kFloat32 : DType::kFloat64;
}

Handle scaled_sums(Handle sums, Handle scale) {
  return ops::cast(ops::cast(sums, scale.dtype()) * scale, DType::kFloat32);
}

// Serves Conv and ConvTranspose. `channel_axis` is the filter's axis of output channels.
Replacement convolve_bytes(const Match& conv, std::string_view op, int channel_axis) {
  const std::optional<QuantizedOperand> image = quantized_operand(conv, 0);
  if (!image) return std::nullopt;
  const std::optional<QuantizedOperand> filter = quantized_operand(conv, 1);
  if (!filter) return stays_float(conv, "its filter is not dequantised from bytes, or is tiny");
  if (!image->is_per_tensor()) return stays_float(conv, "its input has more than one scale");
  if (!filter->varies_only_along(channel_axis)) {
    return stays_float(conv, "its filter's scales are not along the output channels");
  }
  Shape depth = conv.shape(1);
  depth[channel_axis] = 1;
  if (!sum_fits(conv, sym::product(depth))) return stays_float(conv, kMayOverflow);

  const Handle sums = call(op,
                           {image->bytes, filter->bytes, as_scalar(image->quantization.zero_point),
                            flattened(filter->quantization.zero_point)},
                           conv.node().attributes);
  const DType dtype = scaling_dtype(*image, *filter);
  Handle scale = ops::cast(as_scalar(image->quantization.scale), dtype) *
                 ops::cast(flattened(filter->quantization.scale), dtype);
  if (scale.rank() == 1) {
    // The groups of a ConvTranspose share their scales.
    const sym::Expr groups = channel_axis == 0 ? 1 : conv.integer("group");
    Shape per_channel(sums.rank() - 1, 1);
    per_channel[0] = sums.shape()[1];
    scale = ops::reshape(ops::expand(scale, {groups, scale.shape()[0]}), per_channel);
  }
  const Handle result = scaled_sums(sums, scale);
  return conv.has(2) ? result + ops::per_channel(conv, 2, result) : result;
}

Replacement conv_of_bytes(const Match& conv) { return convolve_bytes(conv, "ConvInteger", 0); }

Replacement conv_transpose_of_bytes(const Match& conv) {
  return convolve_bytes(conv, "frit.ConvTransposeInteger", 1);
}

// Serves MatMul and Gemm. Only a Gemm has the attributes that transpose.
Replacement multiply_bytes(const Match& product) {
  const auto operand = [&](int position, std::string_view flag) {
    const std::optional<QuantizedOperand> found = quantized_operand(product, position);
    const bool is_transposed = found && product.has_attribute(flag) && product.flag(flag);
    const graph::Integers order = ops::last_two_swapped(product.rank(position));
    return is_transposed ? found->transposed({{"perm", order}}) : found;
  };
  const std::optional<QuantizedOperand> a = operand(0, "transA");
  if (!a) return std::nullopt;
  const std::optional<QuantizedOperand> b = operand(1, "transB");
  if (!b)
    return stays_float(product, "its right operand is not dequantised from bytes, or is tiny");
  const int last = b->bytes.rank() - 1;
  if (!a->varies_only_along(a->bytes.rank() - 2) || !b->varies_only_along(last == 0 ? -1 : last)) {
    return stays_float(product, "its scales are not along the rows and columns of its result");
  }
  if (!sum_fits(product, a->bytes.shape().back())) return stays_float(product, kMayOverflow);

  const ops::QuantizedProduct bytes(product, a->bytes, b->bytes);
  const Handle sums = bytes.sums(a->quantization.zero_point, b->quantization.zero_point);
  const DType dtype = scaling_dtype(*a, *b);
  const Handle scale =
      bytes.scale(ops::cast(a->quantization.scale, dtype), ops::cast(b->quantization.scale, dtype));
  return bytes.finish(scaled_sums(sums, scale));
}

Replacement gemm_of_bytes(const Match& gemm) {
  const Replacement product = multiply_bytes(gemm);
  return product ? Replacement(ops::finish_gemm(gemm, *product)) : std::nullopt;
}

bool is_positive(double scale) { return scale > 0 && std::isfinite(scale); }

// A window of nothing but padding gives -infinity, which no byte stands for.
bool windows_meet_the_input(const Match& pool) {
  const ops::Window window =
      ops::read_window(pool, graph::to_shape(pool.attribute<graph::Integers>("kernel_shape")));
  const ops::Padding padding = ops::read_padding(pool, window);
  for (int axis = 0; axis < count_of(window.kernel); ++axis) {
    const sym::Expr pads = padding.before[axis + 2] + padding.after[axis + 2];
    const bool is_dense = window.dilations[axis] == 1 || pads == 0;
    // With ceil_mode, even an empty axis may get a window.
    const bool may_be_empty = pool.flag("ceil_mode") && pads != 0 &&
                              !pool.env().facts().proves(sym::at_least(pool.shape(0)[axis + 2], 1));
    if (!is_dense || may_be_empty || !pool.env().facts().proves(sym::less(pads, window.span(axis))))
      return false;
  }
  return true;
}

// A positive scale keeps the order of the bytes.
Replacement max_pool_of_bytes(const Match& pool) {
  const std::optional<QuantizedOperand> image = quantized_operand(pool, 0);
  if (!image) return std::nullopt;
  if (!image->varies_only_along(1) || !image->all_scales(is_positive)) {
    return stays_float(pool, "its input has no constant, positive scale for each channel");
  }
  if (!windows_meet_the_input(pool)) return stays_float(pool, "a window may hold only padding");
  return ops::dequantize(call("MaxPool", {image->bytes}, pool.node().attributes),
                         image->quantization);
}

// Whether the operator before has a dequantised operand. An activation may lie between.
bool ends_quantized_operator(const Match& quantize) {
  constexpr auto kActivations = std::to_array<std::string_view>({"Relu", "Clip"});
  std::optional<Match> before = quantize.producer(0);
  const auto has_dequantized_operand = [](const Match& match) {
    for (int i = 0; i < match.operand_count(); ++i) {
      const std::optional<Match> source = match.producer(i, "DequantizeLinear");
      if (source && !source->value(0).constant) return true;
    }
    return false;
  };
  if (!before || has_dequantized_operand(*before)) return before.has_value();
  const std::optional<Match> earlier =
      contains(kActivations, before->node().op->name()) ? before->producer(0) : std::nullopt;
  return earlier && has_dequantized_operand(*earlier);
}

// A QuantizeLinear that follows no quantised operator keeps its exact division.
Replacement quantize_result(const Match& quantize) {
  const DType dtype = quantize.result_type().dtype;
  const bool is_plain = quantize.dtype(0) == DType::kFloat32 &&
                        quantize.dtype(1) == DType::kFloat32 &&
                        !quantize.has_attribute("precision");
  if (!is_plain || !ops::kByteTypes.contains(dtype) || !ends_quantized_operator(quantize))
    return std::nullopt;
  const Handle zero_point = ops::zero_point_input(quantize, 2, dtype);
  if (sym::product(quantize.shape(1)) != 1 || sym::product(zero_point.shape()) != 1)
    return std::nullopt;
  const auto requantized = [&](Handle x) {
    return call("frit.Requantize", {x, as_scalar(quantize.input(1)), as_scalar(zero_point)});
  };
  // Each part of a Concat has its own scale to fold.
  const std::optional<Match> whole = quantize.producer(0);
  if (whole->node().op->name() != "Concat") return requantized(quantize.input(0));
  return call("Concat", map_to_vector(whole->inputs(), requantized), whole->node().attributes);
}

// An accuracy_level of 4 allows activations of 8 bits.
Replacement multiply_packed_bytes(const Match& product) {
  constexpr int kGroupIndices = 4;
  // A block's weights have to fit in one decoded part.
  constexpr int64_t kMaxBlockSize = 512;
  if (product.integer("accuracy_level") != 4) return std::nullopt;
  if (!product.target().has_block_dots)
    return stays_float(product, "that is faster on this target");
  const ConstantPtr weights = product.value(1).constant;
  if (!weights || weights->size() == 0 || product.integer("N") < 2) {
    return stays_float(product, "its weights are not a plain constant of several columns");
  }
  if (product.has(kGroupIndices)) return stays_float(product, "it has a g_idx");
  if (product.integer("block_size") > kMaxBlockSize)
    return stays_float(product, "its blocks are too long");
  return call("frit.ByteMatMulNBits", product.inputs(), product.node().attributes);
}

constexpr std::array kIntegerRules{
    Rule{"Conv", conv_of_bytes},
    Rule{"ConvTranspose", conv_transpose_of_bytes},
    Rule{"MatMul", multiply_bytes},
    Rule{"Gemm", gemm_of_bytes},
    Rule{"MaxPool", max_pool_of_bytes},
    Rule{"QuantizeLinear", quantize_result},
    Rule{"com.microsoft.MatMulNBits", multiply_packed_bytes},
};

}  // namespace

void use_integers(graph::Graph& graph, const Context& context) {
  rewrite(graph, kIntegerRules, context);
  rewrite(graph, std::array{Rule{"frit.Requantize", requantize_quickly}}, context);
}

}  // namespace frit::passes
