// GatherBlockQuantized: rows of a table whose entries have 8 bits or fewer, and a scale for each
// block of a row. The rows are picked first, so only they are decoded.
#include <fmt/core.h>

#include "ops/microsoft/packed_weights.h"
#include "ops/quantized/quantization.h"

namespace frit::ops {
namespace {

enum TableOperand : uint8_t { kTable, kRowIndices, kRowScales, kRowZeroPoints };

constexpr DTypeSet kTableIntegerTypes{DType::kUInt8, DType::kInt4, DType::kUInt4};
constexpr DTypeSet kTableFloatTypes = kFloat8Types | DTypeSet{DType::kFloat4E2M1};

void check_table_attributes(const graph::Call& call) {
  const int64_t bits = call.integer("bits");
  if (bits != 2 && bits != 4 && bits != kBitsInByte) {
    call.invalid(fmt::format("needs 2, 4 or 8 bits, not {}", bits));
  }
  if (call.integer("block_size") != 0) check_packed_block_size(call);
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

// The data's bytes hold fields of `bits` bits.
Handle rows_of_fields(Expansion& x, Handle indices) {
  const int rank = x.rank(kTable);
  if (rank < 2) x.invalid("needs data of rank 2 or more");
  if (x.axis(x.integer("gather_axis"), rank) != 0) x.invalid("needs a gather_axis of 0 for uint8");
  if (x.axis(x.integer("quantize_axis"), rank) != rank - 1) {
    x.unsupported("has blocks along an axis other than the last");
  }
  const int64_t bits = x.integer("bits");
  const int64_t block_size = x.integer("block_size");
  const Expr length = x.shape(kTable).back() * (kBitsInByte / bits);
  const Expr blocks = sym::ceil_div(length, block_size);
  const auto of_length = [&](const Expr& last) {
    Shape shape = x.shape(kTable);
    shape.back() = last;
    return shape;
  };
  const auto rows_of = [&](Handle table) { return call("Gather", {table, indices}); };

  const Handle values = unpacked_rows(rows_of(x.input(kTable)), bits);
  const Handle scales = rows_of(shaped_input(x, kRowScales, of_length(blocks)));
  Handle zero = values.like(1 << (bits - 1));
  if (x.has(kRowZeroPoints)) {
    const Shape packed = of_length(sym::ceil_div(blocks * bits, kBitsInByte));
    zero = over_blocks(unpacked_rows(rows_of(shaped_input(x, kRowZeroPoints, packed)), bits),
                       block_size, length);
  }
  return dequantize(values, {over_blocks(scales, block_size, length), zero});
}

// Fusion moves the decoding behind the Gather. One scale may serve all of any other axis.
Handle rows_of_narrow_elements(Expansion& x, Handle indices) {
  const int axis = x.axis(x.integer("quantize_axis"), x.rank(kTable));
  const int64_t block_size = x.integer("block_size");
  Shape blocks = x.shape(kTable);
  blocks[axis] = block_size == 0 ? Expr(1) : sym::ceil_div(blocks[axis], block_size);
  if (x.rank(kRowScales) != x.rank(kTable)) x.invalid("needs scales of the data's rank");
  x.env().require(sym::equal(x.shape(kRowScales)[axis], blocks[axis]), "a scale for each block");
  require_fits(x, x.shape(kRowScales), blocks);
  const Handle scales = expand(x.input(kRowScales), blocks);
  std::vector<Handle> operands{x.input(kTable), scales};
  if (x.has(kRowZeroPoints)) operands.push_back(x.input(kRowZeroPoints));
  const Handle table = block_size == 0
                           ? cast(x.input(kTable), scales.dtype()) * scales
                           : call("DequantizeLinear", operands,
                                  {{"axis", int64_t{axis}}, {"block_size", block_size}});
  return call("Gather", {table, indices}, {{"axis", x.integer("gather_axis")}});
}

// Unlike Gather, the operator gives zeros for an index that is out of range.
Handle gather_quantized(Expansion& x) {
  const DType dtype = x.dtype(kTable);
  if (x.has(kRowZeroPoints) && x.dtype(kRowZeroPoints) != dtype)
    x.invalid("takes zero points only for integers, and then of the data's dtype");
  if (kNarrowIntegerTypes.contains(dtype) && x.integer("bits") != 4)
    x.invalid("needs 4 bits for data of int4 or uint4");
  if (x.integer("block_size") == 0 && !kTableFloatTypes.contains(dtype))
    x.invalid("takes a block_size of 0 only for floats");
  const int axis = x.axis(x.integer("gather_axis"), x.rank(kTable));
  const Handle indices = cast(x.input(kRowIndices), DType::kInt64);
  const Handle end = size_value(x.builder(), x.shape(kTable)[axis]);
  const Handle is_inside = call(
      "And", {call("Less", {indices, end}), call("GreaterOrEqual", {indices, end.like(0) - end})});
  const Handle safe = where(is_inside, indices, indices.like(0));
  const Handle rows =
      dtype == DType::kUInt8 ? rows_of_fields(x, safe) : rows_of_narrow_elements(x, safe);
  Shape for_rows = indices.shape();
  for_rows.resize(rows.rank() - axis, 1);
  return cast(where(reshape(is_inside, for_rows), rows, rows.like(0)), x.dtype(kRowScales));
}

}  // namespace

void add_microsoft_gather_quantized(Registry& registry) {
  registry.add(OpDef("com.microsoft.GatherBlockQuantized",
                     "Picks rows of a table that is quantised in blocks, to 8 bits or fewer.")
                   .input("data", kTableIntegerTypes | kTableFloatTypes)
                   .input("indices", kIndexTypes)
                   .input("scales")
                   .optional_input("zero_points", kTableIntegerTypes)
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
