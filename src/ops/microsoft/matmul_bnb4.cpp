// MatMulBnb4: a matrix product whose weights are 4-bit codes for 16 fixed numbers, with a scale for
// each block of the flattened matrix.
#include <fmt/core.h>

#include <array>

#include "ops/microsoft/packed_weights.h"
#include "ops/quantized/quantization.h"

namespace frit::ops {
namespace {

constexpr int64_t kCodeBits = 4;
using Codebook = std::array<double, 16>;

// FP4 and NF4, by their quant_type.
constexpr std::array<Codebook, 2> kCodebooks{{
    {0.0, 1.0 / 192, 2.0 / 3, 1.0, 1.0 / 3, 1.0 / 2, 1.0 / 6, 1.0 / 4, -0.0, -1.0 / 192, -2.0 / 3,
     -1.0, -1.0 / 3, -1.0 / 2, -1.0 / 6, -1.0 / 4},
    {-1.0, -0.6961928009986877, -0.5250730514526367, -0.39491748809814453, -0.28444138169288635,
     -0.18477343022823334, -0.09105003625154495, 0.0, 0.07958029955625534, 0.16093020141124725,
     0.24611230194568634, 0.33791524171829224, 0.44070982933044434, 0.5626170039176941,
     0.7229568362236023, 1.0},
}};

void check_codes(const graph::Call& call) {
  if (call.integer("quant_type") < 0 || call.integer("quant_type") >= count_of(kCodebooks)) {
    call.invalid(fmt::format("needs a quant_type of 0 or 1, not {}", call.integer("quant_type")));
  }
  // ONNX Runtime's result for that backward pass is not the one that its own schema describes.
  if (!call.flag("transB")) call.unsupported("has a transB of 0");
  check_matrix_sizes(call);
  check_packed_block_size(call);
}

// For each byte, the two numbers that it stands for. The high half of a byte comes first.
Handle pairs_by_byte(const Expansion& x) {
  const Codebook& codebook = kCodebooks[x.integer("quant_type")];
  std::vector<Scalar> pairs;
  for (const double first : codebook) {
    for (const double second : codebook) {
      pairs.insert(pairs.end(), {Scalar::from_real(DType::kFloat32, first),
                                 Scalar::from_real(DType::kFloat32, second)});
    }
  }
  return x.builder().constant(Constant::of(DType::kFloat32, {count_of(pairs) / 2, 2}, pairs));
}

Handle multiply_by_codes(Expansion& x) {
  const Expr count = Expr(x.integer("N")) * x.integer("K");
  const int64_t block_size = x.integer("block_size");
  const Expr bytes = sym::ceil_div(count * kCodeBits, kBitsInByte);
  const Expr blocks = sym::ceil_div(count, block_size);
  const auto flat = [&](Handle value) {
    return slice(reshape(value, {sym::product(value.shape())}), 0, 0, count);
  };
  const Handle numbers =
      call("Gather", {pairs_by_byte(x), cast(reshaped_input(x, 1, {bytes}), DType::kInt32)});
  const Handle scales = expand(widen(reshaped_input(x, 2, {blocks, 1})), {blocks, block_size});
  const Handle weights = reshape(flat(numbers) * flat(scales), {x.integer("N"), x.integer("K")});
  return cast(call("MatMul", {widen(x.input(0)), transpose(weights, {1, 0})}), x.dtype(0));
}

}  // namespace

void add_microsoft_matmul_bnb4(Registry& registry) {
  registry.add(OpDef("com.microsoft.MatMulBnb4", "Multiplies A by weights in the codes FP4 or NF4.")
                   .input("A")
                   .input("B", DTypeSet{DType::kUInt8})
                   .input("absmax")
                   .output("Y")
                   .dtypes(kScaleTypes)
                   .required_attribute<int64_t>("K")
                   .required_attribute<int64_t>("N")
                   .required_attribute<int64_t>("block_size")
                   .required_attribute<int64_t>("quant_type")
                   .attribute("transB", 1)
                   // training_mode changes no result.
                   .attribute("training_mode", 0)
                   .check(check_codes)
                   .decompose(multiply_by_codes));
}

}  // namespace frit::ops
