// Matrix products whose weights have a scale for each block of the inner axis. The inner axis is
// kept as three axes (block, byte, field of the byte), so that a byte, its scale and its zero point
// are each a strided load.
#pragma once

#include "ops/quantized/quantization.h"

namespace frit::ops {

/// The product of floats [..., depth] and `weights` [columns, depth], which are decoded from bytes
/// of this many fields. The depth is a whole number of blocks.
Handle product_in_blocks(Handle rows, Handle weights, int64_t block_size, int64_t fields);

/// The product of float32 [rows, blocks, block size] and a constant of packed unsigned fields, in
/// integers: each block of each row is quantised to int8 first. The weights' scales are [columns,
/// blocks], and so are their float32 zero points unless those are a scalar.
Handle block_product_of_bytes(Handle rows, Handle packed, const Quantization& weights,
                              int64_t bits);

}  // namespace frit::ops
