// The operands of dot-product instructions. Those instructions multiply bytes of one signedness by
// signed bytes, a few neighbours of the inner axis at a time. So a product shifts its operands to
// those dtypes and reads them as words, and the zero points p and q come in afterwards:
//
//   sum((a - p)(b - q)) = sum(a b) - p sum(b - q) - q sum(a)
//
// The arithmetic wraps as int32 does.
#pragma once

#include "ops/quantized/quantization.h"

namespace frit::ops {

inline constexpr DTypeSet kFieldTypes = kByteTypes | DTypeSet{DType::kUInt16};
inline constexpr DTypeSet kWordTypes{DType::kInt16, DType::kInt32};

/// Adds or subtracts 128 if the signedness has to change. The difference of two shifted values
/// stays what it was.
Handle shifted_to(Handle bytes, DType dtype);
/// Makes bytes into the fields of a left operand: `terms` neighbours on the last axis fill 32 bits.
Handle as_fields(Handle bytes, int64_t terms);
/// Loads the word of fields that starts at this index of operand 0.
loop::Value load_fields(Element& e, Index index);
/// Makes bytes into a right operand, with their axes in this order and shifted to int8. Each word
/// holds `terms` neighbours of the last axis but one.
Handle as_words(Handle bytes, const Integers& order, int64_t terms);
/// sum(b - q) over axes along which `q` does not change. Weights are summed once, even if `q` is
/// data.
Handle centered_sums(Handle b, Handle q, const Integers& axes);
/// Whether the value is a constant whose elements are all 0.
bool is_zero(Handle value);

}  // namespace frit::ops
