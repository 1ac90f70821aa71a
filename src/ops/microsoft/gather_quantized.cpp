// GatherBlockQuantized: rows of a table whose entries have 2, 4 or 8 bits, and a scale for each
// block of a row. The rows are picked first, so only they are decoded.
#include <fmt/core.h>

#include "ops/microsoft/packed_weights.h"
#include "ops/quantized/quantization.h"

namespace frit::ops {
namespace {

void check_table_attributes(const graph::Call& call) {
  const int64_t bits = call.integer("bits");
  if (bits != 2 && bits != 4 && bits != kBitsInByte) {
    call.invalid(fmt::format("needs 2, 4 or 8 bits, not {}", bits));
  }
  check_packed_block_size(call);
}

// All the fields of the last axis, side by side.
Handle unpacked_rows(Handle bytes, int64_t bits) {
  Shape shape = bytes.shape();
  shape.back() = shape.back() * (kBitsInByte / bits);
  return reshape(unpack_fields(bytes, bits), shape);
}

// Repeats each entry of the last axis for a whole block, up to `length` elements.
Handle over_blocks(Handle parameter, int64_t block_size, const Expr& length) {
  Shape split = parameter.shape();
  split.emplace_back(block_size);
  Shape whole = parameter.shape();
  whole.back() = whole.back() * block_size;
  const Handle repeated = reshape(expand(with_axis(parameter, parameter.rank()), split), whole);
  return slice(repeated, parameter.rank() - 1, 0, length);
}

Handle gather_quantized(Expansion& x) {
  enum Operand : uint8_t { kData, kIndices, kRowScales, kRowZeroPoints };
  const int rank = x.rank(kData);
  if (rank < 2) x.invalid("needs data of rank 2 or more");
  if (x.axis(x.integer("gather_axis"), rank) != 0) x.invalid("needs a gather_axis of 0 for uint8");
  if (x.axis(x.integer("quantize_axis"), rank) != rank - 1) {
    x.unsupported("has blocks along an axis other than the last");
  }
  const int64_t bits = x.integer("bits");
  const int64_t block_size = x.integer("block_size");
  const Expr count = x.shape(kData)[0];
  const Expr length = x.shape(kData).back() * (kBitsInByte / bits);
  const Expr blocks = sym::ceil_div(length, block_size);
  const auto of_length = [&](const Expr& last) {
    Shape shape = x.shape(kData);
    shape.back() = last;
    return shape;
  };

  // Unlike Gather, the operator gives zeros for an index that is out of range.
  const Handle indices = cast(x.input(kIndices), DType::kInt64);
  const Handle end = size_value(x.builder(), count);
  const Handle is_inside = call(
      "And", {call("Less", {indices, end}), call("GreaterOrEqual", {indices, end.like(0) - end})});
  const Handle safe = where(is_inside, indices, indices.like(0));
  const auto rows_of = [&](Handle table) { return call("Gather", {table, safe}); };

  const Handle values = unpacked_rows(rows_of(x.input(kData)), bits);
  const Handle scales = rows_of(shaped_input(x, kRowScales, of_length(blocks)));
  Handle zero = values.like(1 << (bits - 1));
  if (x.has(kRowZeroPoints)) {
    const Shape packed = of_length(sym::ceil_div(blocks * bits, kBitsInByte));
    zero = over_blocks(unpacked_rows(rows_of(shaped_input(x, kRowZeroPoints, packed)), bits),
                       block_size, length);
  }
  const Handle rows = dequantize(values, {over_blocks(scales, block_size, length), zero});
  Shape for_rows = indices.shape();
  for_rows.resize(rows.rank(), 1);
  return cast(where(reshape(is_inside, for_rows), rows, rows.like(0)), x.dtype(kRowScales));
}

}  // namespace

void add_microsoft_gather_quantized(Registry& registry) {
  registry.add(OpDef("com.microsoft.GatherBlockQuantized",
                     "Picks rows of a table that is quantised in blocks of 2, 4 or 8 bits.")
                   .input("data", DTypeSet{DType::kUInt8})
                   .input("indices", kIndexTypes)
                   .input("scales")
                   .optional_input("zero_points", DTypeSet{DType::kUInt8})
                   .output("output")
                   .dtypes(kScaleTypes)
                   .attribute("bits", 4)
                   .attribute("block_size", 128)
                   .attribute("gather_axis", 0)
                   .attribute("quantize_axis", 1)
                   .check(check_table_attributes)
                   .decompose(gather_quantized));
}

}  // namespace frit::ops
