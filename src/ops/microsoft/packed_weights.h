// What the operators on weights of a few bits share.
#pragma once

#include "ops/common.h"

namespace frit::ops {

inline constexpr int64_t kBitsInByte = 8;

/// Refuses an attribute "block_size" that is not a power of 2 from 16 up.
void check_packed_block_size(const graph::Call& call);
/// Refuses attributes "K" and "N" that are not sizes.
void check_matrix_sizes(const graph::Call& call);
/// The fields of `bits` bits in each uint8, lowest first, as int32s on a new last axis.
Handle unpack_fields(Handle bytes, int64_t bits);
/// The operand in this shape. Older files flatten weights and scales, so only the number of
/// elements has to be right.
Handle reshaped_input(const Expansion& call, int operand, const Shape& shape);

}  // namespace frit::ops
