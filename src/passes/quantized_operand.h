// Finds the bytes behind a float operand of a rule's operator.
#pragma once

#include "ops/quantized/quantization.h"
#include "passes/rewriter.h"

namespace frit::passes {

/// The operand is (bytes - zero point) * scale. The scale and the zero point are scalars, or have
/// the rank of the bytes.
struct QuantizedOperand {
  graph::Handle bytes;
  ops::Quantization quantization;
  /// The elements of the scale, if they are known.
  ConstantPtr scales;

  /// Whether neither the scale nor the zero point changes along any axis but `axis`.
  bool varies_only_along(std::optional<int> axis) const;
  bool is_per_tensor() const { return varies_only_along(std::nullopt); }
  /// Whether the scales are known, and all satisfy the predicate.
  bool all_scales(bool (*predicate)(double)) const;
  /// `attributes` are those of Transpose.
  QuantizedOperand transposed(const graph::Attributes& attributes) const;
};

/// The operand, if it is the float32 result of a DequantizeLinear of bytes. Transposes may lie
/// between, and so may reshapes of a tensor that has one scale.
std::optional<QuantizedOperand> quantized_operand(const Match& match, int operand);

}  // namespace frit::passes
