// MatMulNBits: a matrix product whose weights have 2, 4 or 8 bits, and a scale for each block of
// the inner axis. The inner axis is kept as three axes (block, byte, field of the byte), so that a
// byte, its scale and its zero point are each a strided load.
#include <fmt/core.h>

#include "ops/microsoft/packed_weights.h"
#include "ops/quantized/quantization.h"

namespace frit::ops {
namespace {

constexpr int kWeights = 1;
constexpr int kScales = 2;
constexpr int kZeroPoints = 3;
constexpr int kGroups = 4;
constexpr int kPackedBias = 5;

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
  explicit PackedMatMul(const Expansion& x)
      : x_(x),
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
    const Handle a = in_blocks(pad(rows, rows.like(0), {0, 0}, {0, padding_}));
    // The bytes are innermost, so that one run of bytes has one shift.
    const Integers order{0, 1, 3, 2};
    return call("frit.InnerProducts", {transpose(a, order), transpose(weights(), order)});
  }

  Handle input(int operand, const Shape& shape) const { return reshaped_input(x_, operand, shape); }

  Handle unpacked(int operand, const Shape& shape) const {
    return cast(unpack_fields(input(operand, shape), bits_), DType::kFloat32);
  }

  Handle in_blocks(Handle rows) const {
    return reshape(rows, {rows.shape()[0], blocks_, bytes_, fields_});
  }

  // Gives a parameter of [columns, blocks] in a shape that broadcasts against the weights. g_idx,
  // if it is given, names the block of each position.
  Handle spread(Handle parameter) const {
    if (!x_.has(kGroups)) return reshape(parameter, {columns_, blocks_, 1, 1});
    const Expr count = sym::product(x_.shape(kGroups));
    x_.env().require(sym::at_least(count, depth_), "at least K elements in its input g_idx");
    const Handle groups = slice(input(kGroups, {count}), 0, 0, depth_);
    const Handle padded = pad(groups, groups.like(0), {0}, {padding_});
    return in_blocks(call("Gather", {parameter, padded}, {{"axis", int64_t{1}}}));
  }

  // Packed zero points start a new byte for each column.
  Handle zero_points() const {
    if (x_.dtype(kZeroPoints) != DType::kUInt8) {
      return widen(input(kZeroPoints, {columns_, blocks_}));
    }
    const Expr bytes = sym::ceil_div(blocks_, fields_);
    const Handle all = unpacked(kZeroPoints, {columns_, bytes});
    return slice(reshape(all, {columns_, bytes * fields_}), 1, 0, blocks_);
  }

  // The dequantised weights, as [columns, blocks, bytes, fields].
  Handle weights() const {
    const Handle values = unpacked(kWeights, {columns_, blocks_, bytes_});
    const Handle zero = x_.has(kZeroPoints) ? spread(zero_points()) : values.like(1 << (bits_ - 1));
    const Handle scales = spread(widen(input(kScales, {columns_, blocks_})));
    return (values - zero) * scales;
  }

  const Expansion& x_;
  int64_t bits_;
  int64_t fields_;  // the number of fields in a byte
  int64_t bytes_;   // the number of bytes in a block
  Expr depth_;
  Expr columns_;
  Expr blocks_;
  Expr padding_;  // how far the last block extends past the end of the inner axis
};

}  // namespace

void add_microsoft_matmul_nbits(Registry& registry) {
  registry.add(inner_products());
  registry.add(OpDef("com.microsoft.MatMulNBits",
                     "Multiplies A by weights of 2, 4 or 8 bits, which are quantised in blocks.")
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
                   // accuracy_level is ignored: it only allows less accuracy than float32, in which
                   // Frit computes.
                   .attribute("accuracy_level", 0)
                   .attribute("weight_prepacked", 0)
                   .check(check_attributes)
                   .decompose([](Expansion& x) { return PackedMatMul(x).result(); }));
}

}  // namespace frit::ops
