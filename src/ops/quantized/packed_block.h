// Reads the fields of one block of a packed format, in a lowering.
#pragma once

#include "ops/common.h"

namespace frit::ops {

/// The block that the element being computed belongs to. Operand 0 is [blocks, bytes], and the
/// result's first axis counts the blocks too. Every place is a count of bytes from the block's
/// start, and every integer that is read is a uint32.
class PackedBlock {
 public:
  explicit PackedBlock(Element& element) : element_(&element) {}

  loop::Value number(const Expr& value) const;
  loop::Value truth(const sym::Condition& condition) const;

  /// A little-endian integer of `size` bytes.
  loop::Value integer(const Expr& place, int size = 1) const;
  /// A float16, as a float32.
  loop::Value half(const Expr& place) const;
  /// Field number `index` of those that begin at `place`. The bytes come in runs of `run`: the
  /// lowest `bits` bits of each byte of a run come first, and then the next bits of each.
  loop::Value field(const Expr& place, int64_t bits, const Expr& index, int64_t run = 1) const;
  /// An entry of the format's grid, which is operand 1. The entry must exist.
  loop::Value grid_entry(loop::Value entry) const;

  /// The `count` bits of a uint32 from bit `first` on.
  loop::Value bits(loop::Value word, const Expr& first, int64_t count) const;
  /// `low`, with `high` from bit `first` on.
  loop::Value joined(loop::Value low, int64_t first, loop::Value high) const;

 private:
  Element* element_;
};

}  // namespace frit::ops
