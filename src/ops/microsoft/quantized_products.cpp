// ONNX Runtime's matrix products of 8-bit integers, with the scaling and the bias that follow them.
#include "ops/quantized/quantized_products.h"

namespace frit::ops {
namespace {

// The positions of the operands that describe B, and of the bias.
struct Weights {
  int scale;
  int zero_point;
  int bias;
};

Handle float_product(const Expansion& x, Handle a, const Quantization& of_a, const Weights& b) {
  const QuantizedProduct product(x, a, x.input(1));
  const Handle sums = product.sums(of_a.zero_point, zero_point_input(x, b.zero_point, x.dtype(1)));
  const Handle scale = product.scale(of_a.scale, x.input(b.scale));
  Handle result = cast(sums, DType::kFloat32) * scale;
  if (x.has(b.bias)) {
    require_fits(x, x.shape(b.bias), result.shape());
    result = result + widen(x.input(b.bias));
  }
  return cast(product.finish(result), x.dtype(b.scale));
}

Handle dynamic_quantize_matmul(Expansion& x) {
  const Quantization found = covering(x.input(0));
  return float_product(x, quantize(x.input(0), found), found,
                       {.scale = 2, .zero_point = 3, .bias = 4});
}

Handle matmul_integer_to_float(Expansion& x) {
  return float_product(x, x.input(0), {x.input(2), zero_point_input(x, 4, x.dtype(0))},
                       {.scale = 3, .zero_point = 5, .bias = 6});
}

// C is added to the sums, so alpha scales it too.
Handle qgemm(Expansion& x) {
  if (x.rank(0) != 2 || x.rank(3) != 2) x.invalid("needs two matrices");
  if (x.has(7) != x.has(8)) x.invalid("needs both y_scale and y_zero_point, or neither");
  const Handle a = x.flag("transA") ? transpose(x.input(0), {1, 0}) : x.input(0);
  const Handle b = x.flag("transB") ? transpose(x.input(3), {1, 0}) : x.input(3);
  const QuantizedProduct product(x, a, b);
  Handle sums = product.sums(x.input(2), zero_point_input(x, 5, x.dtype(3)));
  if (x.has(6)) {
    require_fits(x, x.shape(6), sums.shape());
    sums = sums + x.input(6);
  }
  const Handle a_scale = x.input(1) * x.input(1).like(x.attribute<double>("alpha"));
  const Handle scale = product.scale(a_scale, x.input(4));
  if (!x.has(7)) return cast(sums, DType::kFloat32) * scale;
  return requantize(sums, scale, per_tensor(x, 7, x.dtype(8)));
}

}  // namespace

void add_microsoft_quantized_products(Registry& registry) {
  registry.add(OpDef("com.microsoft.DynamicQuantizeMatMul",
                     "Quantises A as DynamicQuantizeLinear does, and multiplies by a quantised B.")
                   .input("A")
                   .input("B", kByteTypes)
                   .input("b_scale")
                   .optional_input("b_zero_point", kByteTypes)
                   .optional_input("bias")
                   .output("Y")
                   .dtypes(kFloat32Type)
                   .decompose(dynamic_quantize_matmul));
  registry.add(OpDef("com.microsoft.MatMulIntegerToFloat",
                     "The matrix product of quantised tensors, as floats, plus a bias.")
                   .input("A", kByteTypes)
                   .input("B", kByteTypes)
                   .input("a_scale")
                   .input("b_scale")
                   .optional_input("a_zero_point", kByteTypes)
                   .optional_input("b_zero_point", kByteTypes)
                   .optional_input("bias")
                   .output("Y")
                   .dtypes(kScaleTypes)
                   .decompose(matmul_integer_to_float));
  registry.add(OpDef("com.microsoft.QGemm",
                     "alpha * (A B + C) of quantised matrices, as floats or quantised again.")
                   .input("A")
                   .input("a_scale", kFloat32Type)
                   .input("a_zero_point")
                   .input("B", kByteTypes)
                   .input("b_scale", kFloat32Type)
                   .input("b_zero_point", kByteTypes)
                   .optional_input("C", kInt32Type)
                   .optional_input("y_scale", kFloat32Type)
                   .optional_input("y_zero_point", kByteTypes)
                   .output("Y")
                   .dtypes(kByteTypes)
                   .attribute("alpha", 1.0)
                   .attribute("transA", 0)
                   .attribute("transB", 0)
                   .decompose(qgemm));
}

}  // namespace frit::ops
