// The operands of dot-product instructions. Those instructions multiply unsigned bytes by signed
// bytes, a few neighbours of the inner axis at a time. So a product shifts its operands to those
// dtypes and reads them as words, and the zero points p and q come in afterwards:
//
//   sum((a - p)(b - q)) = sum(a b) - p sum(b - q) - q sum(a)
//
// The arithmetic wraps as int32 does.
#pragma once

#include "ops/quantized/quantization.h"

namespace frit::ops {

/// Adds or subtracts 128 if the signedness has to change. The difference of two shifted values
/// stays what it was.
Handle shifted_to(Handle bytes, DType dtype);
/// Makes uint8s into the fields of a left operand: `terms` neighbours on the last axis fill a
/// uint32.
Handle as_fields(Handle bytes, int64_t terms);
/// Makes int8s into a right operand: each word holds `terms` neighbours of the last axis but one.
Handle as_words(Handle bytes, int64_t terms);
/// Whether the value is a constant whose elements are all 0.
bool is_zero(Handle value);

}  // namespace frit::ops
