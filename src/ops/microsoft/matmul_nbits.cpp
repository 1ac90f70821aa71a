// MatMulNBits: a matrix product whose weights have 2, 4 or 8 bits, and a scale for each block of
// the inner axis. use-integers may replace it by frit.ByteMatMulNBits, which quantises A.
#include <fmt/core.h>

#include "ops/microsoft/packed_weights.h"
#include "ops/quantized/block_products.h"

namespace frit::ops {
namespace {

constexpr int kWeights = 1;
constexpr int kScales = 2;
constexpr int kZeroPoints = 3;
constexpr int kGroups = 4;
constexpr int kPackedBias = 5;

void check_attributes(const graph::Call& call) {
  const int64_t bits = call.integer("bits");
  if (bits < 2 || bits > kBitsInByte) call.invalid(fmt::format("needs 2 to 8 bits, not {}", bits));
  if (kBitsInByte % bits != 0) call.unsupported(fmt::format("has weights of {} bits", bits));
  if (call.flag("weight_prepacked")) call.unsupported("has weights that are packed for a GPU");
  check_matrix_sizes(call);
  check_packed_block_size(call);
}

class PackedMatMul {
 public:
  enum class Arithmetic : uint8_t { kFloats, kBytes };

  PackedMatMul(const Expansion& x, Arithmetic arithmetic)
      : x_(x),
        arithmetic_(arithmetic),
        bits_(x.integer("bits")),
        fields_(kBitsInByte / bits_),
        bytes_(x.integer("block_size") / fields_),
        depth_(x.integer("K")),
        columns_(x.integer("N")),
        blocks_(sym::ceil_div(depth_, x.integer("block_size"))),
        padding_((blocks_ * x.integer("block_size")) - depth_) {}

  Handle result() const {
    if (x_.rank(0) == 0) x_.invalid("cannot multiply a scalar");
    Shape shape = x_.shape(0);
    x_.env().require(sym::equal(shape.back(), depth_), "K elements on the last axis of A");
    shape.pop_back();
    const Handle rows = reshape(widen(x_.input(0)), {sym::product(shape), depth_});
    Handle product =
        has_weights() ? multiply(rows) : expand(rows.like(0), {rows.shape()[0], columns_});
    if (x_.has(kPackedBias)) product = product + widen(input(kPackedBias, {columns_}));
    shape.push_back(columns_);
    return cast(reshape(product, shape), x_.dtype(0));
  }

 private:
  // An empty B stands for a projection that is left out.
  bool has_weights() const {
    const sym::Condition is_given = sym::at_least(sym::product(x_.shape(kWeights)), 1);
    const std::optional<bool> answer = x_.env().guard(is_given);
    return answer ? *answer : x_.env().insist(is_given);
  }

  Handle multiply(Handle rows) const {
    const int64_t size = bytes_ * fields_;
    const Handle a = pad(rows, rows.like(0), {0, 0}, {0, padding_});
    if (arithmetic_ == Arithmetic::kFloats) {
      return product_in_blocks(a, reshape(weights(), {columns_, blocks_ * size}), size, fields_);
    }
    return block_product_of_bytes(reshape(a, {a.shape()[0], blocks_, size}), x_.input(kWeights),
                                  {scales(), zero_points()}, bits_);
  }

  Handle input(int operand, const Shape& shape) const { return reshaped_input(x_, operand, shape); }

  Handle unpacked(int operand, const Shape& shape) const {
    return unpack_fields(input(operand, shape), bits_);
  }

  Handle in_blocks(Handle rows) const {
    return reshape(rows, {rows.shape()[0], blocks_, bytes_, fields_});
  }

  // Gives a parameter of [columns, blocks] in a shape that broadcasts against the weights. g_idx,
  // if it is given, names the block of each position.
  Handle spread(Handle parameter) const {
    if (parameter.rank() == 0) return parameter;
    if (!x_.has(kGroups)) return reshape(parameter, {columns_, blocks_, 1, 1});
    const Expr count = sym::product(x_.shape(kGroups));
    x_.env().require(sym::at_least(count, depth_), "at least K elements in its input g_idx");
    const Handle groups = slice(input(kGroups, {count}), 0, 0, depth_);
    const Handle padded = pad(groups, groups.like(0), {0}, {padding_});
    return in_blocks(call("Gather", {parameter, padded}, {{"axis", int64_t{1}}}));
  }

  Handle scales() const { return widen(input(kScales, {columns_, blocks_})); }

  // Packed zero points start a new byte for each column. They get a byte each, so that the zero
  // point of a block is a strided load.
  Handle zero_points() const {
    if (!x_.has(kZeroPoints)) return scales().like(1 << (bits_ - 1));
    if (x_.dtype(kZeroPoints) != DType::kUInt8)
      return widen(input(kZeroPoints, {columns_, blocks_}));
    const Expr bytes = sym::ceil_div(blocks_, fields_);
    const Handle all =
        reshape(unpacked(kZeroPoints, {columns_, bytes}), {columns_, bytes * fields_});
    const Handle each = cast(slice(all, 1, 0, blocks_), DType::kUInt8);
    return cast(bits_ == kBitsInByte ? each : call("frit.Precompute", {each}), DType::kFloat32);
  }

  // The dequantised weights, as [columns, blocks, bytes, fields].
  Handle weights() const {
    const Handle values = cast(unpacked(kWeights, {columns_, blocks_, bytes_}), DType::kFloat32);
    const Handle centered = values - spread(zero_points());
    return centered * spread(scales());
  }

  const Expansion& x_;
  Arithmetic arithmetic_;
  int64_t bits_;
  int64_t fields_;  // the number of fields in a byte
  int64_t bytes_;   // the number of bytes in a block
  Expr depth_;
  Expr columns_;
  Expr blocks_;
  Expr padding_;  // how far the last block extends past the end of the inner axis
};

OpDef packed_matmul(std::string name, std::string summary, PackedMatMul::Arithmetic arithmetic) {
  return OpDef(std::move(name), std::move(summary))
      .input("A")
      .input("B", DTypeSet{DType::kUInt8})
      .input("scales")
      .optional_input("zero_points", kScaleTypes | DTypeSet{DType::kUInt8})
      .optional_input("g_idx", kInt32Type)
      .optional_input("bias")
      .output("Y")
      .dtypes(kScaleTypes)
      .required_attribute<int64_t>("K")
      .required_attribute<int64_t>("N")
      .attribute("bits", 4)
      .required_attribute<int64_t>("block_size")
      .attribute("accuracy_level", 0)
      .attribute("weight_prepacked", 0)
      .check(check_attributes)
      .decompose([=](Expansion& x) { return PackedMatMul(x, arithmetic).result(); });
}

}  // namespace

void add_microsoft_matmul_nbits(Registry& registry) {
  registry.add(
      packed_matmul("com.microsoft.MatMulNBits",
                    "Multiplies A by weights of 2, 4 or 8 bits, which are quantised in blocks.",
                    PackedMatMul::Arithmetic::kFloats));
  registry.add(packed_matmul("frit.ByteMatMulNBits",
                             "MatMulNBits with constant weights, in integers.",
                             PackedMatMul::Arithmetic::kBytes));
}

}  // namespace frit::ops
