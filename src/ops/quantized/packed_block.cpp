#include "ops/quantized/packed_block.h"

namespace frit::ops {

loop::Value PackedBlock::number(const Expr& value) const {
  return cast(element_->builder().index(value), DType::kUInt32);
}

loop::Value PackedBlock::truth(const sym::Condition& condition) const {
  return element_->builder().test(condition);
}

loop::Value PackedBlock::integer(const Expr& place, int size) const {
  const loop::Value first = cast(element_->load(0, {element_->index()[0], place}), DType::kUInt32);
  return size == 1 ? first : joined(first, 8, integer(place + 1, size - 1));
}

loop::Value PackedBlock::half(const Expr& place) const {
  return bit_cast(cast(integer(place, 2), DType::kUInt16), DType::kFloat16);
}

loop::Value PackedBlock::field(const Expr& place, int64_t bits, const Expr& index,
                               int64_t run) const {
  const int64_t in_run = run * 8 / bits;
  const Expr byte = place + (sym::floor_div(index, in_run) * run) + sym::mod(index, run);
  return this->bits(integer(byte), sym::floor_div(sym::mod(index, in_run), run) * bits, bits);
}

loop::Value PackedBlock::grid_entry(loop::Value entry) const {
  const Expr position = element_->builder().bind(cast(entry, DType::kInt64), element_->shape(1)[0]);
  return cast(element_->load(1, {position}), DType::kUInt32);
}

loop::Value PackedBlock::bits(loop::Value word, const Expr& first, int64_t count) const {
  const loop::Value shifted = word >> number(first);
  return shifted & word.like((1 << count) - 1);
}

loop::Value PackedBlock::joined(loop::Value low, int64_t first, loop::Value high) const {
  return low | (high << number(first));
}

}  // namespace frit::ops
