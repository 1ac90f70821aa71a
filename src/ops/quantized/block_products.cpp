#include "ops/quantized/block_products.h"

#include <limits>

namespace frit::ops {
namespace {

constexpr int64_t kWordBytes = 4;

OpDef inner_products() {
  return OpDef("frit.InnerProducts", "Y[i, j] is the sum of A[i] * B[j], which have one shape.")
      .input("A")
      .input("B")
      .output("Y")
      .shape(
          [](Inference& call) { return Type{call.dtype(0), {call.shape(0)[0], call.shape(1)[0]}}; })
      .lower([](Element& e) {
        const Shape shape = e.shape(0);
        return e.contract(e.index()[1], {shape.begin() + 1, shape.end()}, [&](const Index& depth) {
          const auto entry = [&](int operand) {
            Index index = depth;
            index.insert(index.begin(), e.index()[operand]);
            return e.load(operand, index);
          };
          return Element::Factors{entry(0), entry(1)};
        });
      });
}

// The bits of magnitudes are in the order of the numbers, with NaN above all, and integers take a
// third of the instructions. The scale is never so small that its reciprocal overflows.
loop::Value block_scale_element(Element& e) {
  const loop::Value bits = e.reduce(Op::kMax, {e.shape(0)[2]}, [&](const Index& position) {
    const loop::Value x = e.load(0, {e.index()[0], e.index()[1], position[0]});
    return bit_cast(apply(Op::kAbs, x), DType::kInt32);
  });
  const loop::Value largest = bit_cast(bits, DType::kFloat32);
  return apply(Op::kMax, largest.like(std::numeric_limits<float>::min()),
               largest / largest.like(INT8_MAX));
}

enum BlockOperand : uint8_t { kFields, kPacked, kOfRows, kRowOffsets, kOfColumns, kColumnZeros };

// A word of weights gives one dot product for each field of its bytes.
loop::Value block_dots_element(Element& e) {
  const Expr row = e.index()[0];
  const Expr column = e.index()[1];
  const Shape shape = e.shape(kFields);  // rows, blocks, fields, bytes
  const int64_t bits = 8 / shape[2].offset();
  const auto factors = [&](const Index& position) {
    const Expr byte = position[1] * kWordBytes;
    // Older files flatten the weights, so the last index counts all the bytes.
    Index flat(e.rank(kPacked));
    flat.back() = (((column * shape[1]) + position[0]) * shape[3]) + byte;
    const loop::Value left =
        e.load_word(kFields, {row, position[0], position[2], byte}, DType::kInt32);
    const loop::Value word = e.load_word(kPacked, flat, DType::kUInt32);
    if (bits == 8) return Element::Factors{left, word};
    const loop::Value shift = cast(e.builder().index(position[2] * bits), DType::kUInt32);
    return Element::Factors{left, (word >> shift) & word.like(((1 << bits) - 1) * 0x01010101)};
  };
  const auto scale = [&](loop::Value sum, const Expr& block) {
    const Index of_column = e.rank(kColumnZeros) == 0 ? Index() : Index{column, block};
    const loop::Value offset =
        e.load(kRowOffsets, {row, block, 0}) * e.load(kColumnZeros, of_column);
    return multiply_add(cast(sum, DType::kFloat32), e.load(kOfRows, {row, block, 0}), offset) *
           e.load(kOfColumns, {column, block});
  };
  return e.contract_in_blocks(column, {shape[1], sym::floor_div(shape[3], kWordBytes), shape[2]},
                              factors, bits == 8 ? Op::kDot : Op::kNibbleDot, scale);
}

// [..., blocks, block size] becomes [rows, blocks, fields, bytes]: the fields of one shift lie
// together.
Handle by_fields(Handle values, const Expr& rows, const Expr& blocks, int64_t size,
                 int64_t fields) {
  return transpose(reshape(values, {rows, blocks, size / fields, fields}), {0, 1, 3, 2});
}

}  // namespace

Handle product_in_blocks(Handle rows, Handle weights, int64_t block_size, int64_t fields) {
  Shape shape = rows.shape();
  const Expr blocks = sym::floor_div(weights.shape()[1], block_size);
  const Expr count = sym::product(std::span(shape).first(shape.size() - 1));
  shape.back() = weights.shape()[0];
  return reshape(
      call("frit.InnerProducts", {by_fields(rows, count, blocks, block_size, fields),
                                  by_fields(weights, shape.back(), blocks, block_size, fields)}),
      shape);
}

// sum(a (w - z)) = sum(a w) - z sum(a). A block with a NaN or an infinity has such a scale too,
// which spoils its row.
Handle block_product_of_bytes(Handle rows, Handle packed, const Quantization& weights,
                              int64_t bits) {
  const Shape shape = rows.shape();
  const Handle scales = call("frit.BlockScales", {rows});
  const Handle bytes = call("frit.RoundToBytes", {rows * call("Reciprocal", {scales})},
                            {{"zero_point", int64_t{0}}, {"dtype", DType::kInt8}});
  const Handle sums = cast(reduce(cast(bytes, DType::kInt32), "sum", {2}), DType::kFloat32);
  const bool has_one_zero = weights.zero_point.rank() == 0;
  const Handle one = scales.like(1);
  const Handle offsets = sums * call("Neg", {has_one_zero ? weights.zero_point : one}) * scales;
  return call("frit.BlockDotProducts",
              {by_fields(bytes, shape[0], shape[1], shape[2].offset(), 8 / bits), packed, scales,
               offsets, weights.scale, has_one_zero ? one : weights.zero_point});
}

void add_block_products(Registry& registry) {
  registry.add(inner_products());
  registry.add(OpDef("frit.BlockScales", "The step with which int8 covers each block of each row.")
                   .input("X")
                   .output("scales")
                   .dtypes(kFloat32Type)
                   .shape([](Inference& call) { return entries_type(call, 2, 1); })
                   .lower(block_scale_element));
  registry.add(
      OpDef("frit.BlockDotProducts", "Multiplies int8s by packed fields, and scales each block.")
          .input("fields", DTypeSet{DType::kInt8})
          .contiguous()
          .input("packed", DTypeSet{DType::kUInt8})
          .input("row_scales")
          .input("row_offsets")
          .input("column_scales")
          .input("column_zero_points")
          .output("Y")
          .dtypes(kFloat32Type)
          .shape([](Inference& call) {
            return Type{DType::kFloat32, {call.shape(kFields)[0], call.shape(kOfColumns)[0]}};
          })
          .lower(block_dots_element));
}

}  // namespace frit::ops
