// Matrix products and convolutions of 8-bit integers. The products are summed in int32, so nothing
// saturates on the way.
#include "ops/quantized/quantized_products.h"

#include "ops/conv/window.h"

namespace frit::ops {
namespace {

// Where a matrix's inner axis is, counted from the end.
constexpr int kInnerOfLeft = 1;
constexpr int kInnerOfRight = 2;

// A scale or a zero point, in a shape that broadcasts along the inner axis of a stack of matrices.
Handle fit(const Expansion& x, Handle parameter, Handle matrix, int inner) {
  const Expr count = sym::product(parameter.shape());
  if (count == 1) return reshape(parameter, {});
  Shape shape = parameter.shape();
  if (shape.size() == 1) shape = inner == kInnerOfLeft ? Shape{count, 1} : Shape{1, count};
  x.env().require(sym::equal(shape[shape.size() - inner], 1),
                  "scales and zero points that do not change along the inner axis");
  require_fits(x, shape, matrix.shape());
  return reshape(parameter, shape);
}

Handle matmul_integer(Expansion& x) {
  const QuantizedProduct product(x, x.input(0), x.input(1));
  const Handle a_zero_point = zero_point_input(x, 2, x.dtype(0));
  return product.finish(product.sums(a_zero_point, zero_point_input(x, 3, x.dtype(1))));
}

Handle qlinear_matmul(Expansion& x) {
  const QuantizedProduct product(x, x.input(0), x.input(3));
  const Handle sums = product.sums(x.input(2), zero_point_input(x, 5, x.dtype(3)));
  const Handle scale = product.scale(x.input(1), x.input(4));
  return product.finish(requantize(sums, scale, per_tensor(x, 6, x.dtype(7))));
}

// A scale or a zero point: one number, or a number for each output channel followed by `trailing`
// axes of size 1.
Handle per_filter(const Expansion& x, Handle parameter, Handle filter, int trailing) {
  const Expr count = sym::product(parameter.shape());
  if (count == 1) return reshape(parameter, {});
  if (parameter.rank() != 1) x.invalid("needs scalars or vectors as scales and zero points");
  require_fits(x, {count}, {filter.shape()[0]});
  Shape shape(1 + trailing, 1);
  shape[0] = count;
  return reshape(parameter, shape);
}

Handle convolved_sums(const Expansion& x, int image_zero_point, int filter, int filter_zero_point) {
  if (x.rank(filter) < 3) x.invalid("needs a filter of rank 3 or more");
  const Handle image_zero = x.has(image_zero_point)
                                ? scalar_input(x, image_zero_point)
                                : zero_point_input(x, image_zero_point, x.dtype(0));
  const Handle filter_zero =
      per_filter(x, zero_point_input(x, filter_zero_point, x.dtype(filter)), x.input(filter), 0);
  const Window window = filter_window(x, x.shape(filter));
  require_kernel_shape(x, window);
  const Padding padding = read_padding(x, window);
  return call("frit.ByteConvolve", {x.input(0), image_zero, x.input(filter), filter_zero},
              {{"strides", window.strides},
               {"dilations", window.dilations},
               {"before", padding.before},
               {"after", padding.after},
               {"group", x.integer("group")}});
}

Handle qlinear_conv(Expansion& x) {
  Handle sums = convolved_sums(x, 2, 3, 5);
  if (x.has(8)) sums = sums + per_channel(x, 8, sums);
  const Handle image_scale = scalar_input(x, 1);
  const Handle scale = image_scale * per_filter(x, x.input(4), x.input(3), x.rank(3) - 2);
  return requantize(sums, scale, per_tensor(x, 6, x.dtype(7)));
}

void add_matrix_products(Registry& registry) {
  registry.add(OpDef("MatMulInteger", "The exact matrix product of A and B less their zero points.")
                   .input("A")
                   .input("B", kByteTypes)
                   .optional_input("a_zero_point")
                   .optional_input("b_zero_point", kByteTypes)
                   .output("Y")
                   .dtypes(kByteTypes)
                   .decompose(matmul_integer));
  registry.add(OpDef("QLinearMatMul", "The matrix product of quantised tensors, quantised again.")
                   .input("a")
                   .input("a_scale", kScaleTypes)
                   .input("a_zero_point")
                   .input("b", kByteTypes)
                   .input("b_scale", kScaleTypes)
                   .input("b_zero_point", kByteTypes)
                   .input("y_scale", kScaleTypes)
                   .input("y_zero_point", kByteTypes)
                   .output("y")
                   .dtypes(kByteTypes)
                   .decompose(qlinear_matmul));
}

void add_convolutions(Registry& registry) {
  registry.add(with_window_attributes(
                   OpDef("ConvInteger", "The exact convolution of x and w less their zero points."))
                   .input("x")
                   .input("w", kByteTypes)
                   .optional_input("x_zero_point")
                   .optional_input("w_zero_point", kByteTypes)
                   .output("y")
                   .dtypes(kByteTypes)
                   .attribute("group", 1)
                   .decompose([](Expansion& x) { return convolved_sums(x, 2, 1, 3); }));
  registry.add(with_window_attributes(
                   OpDef("QLinearConv", "The convolution of quantised tensors, quantised again."))
                   .input("x")
                   .input("x_scale", kFloat32Type)
                   .input("x_zero_point")
                   .input("w", kByteTypes)
                   .input("w_scale", kFloat32Type)
                   .input("w_zero_point", kByteTypes)
                   .input("y_scale", kFloat32Type)
                   .input("y_zero_point", kByteTypes)
                   .optional_input("B", kInt32Type)
                   .output("y")
                   .dtypes(kByteTypes)
                   .attribute("group", 1)
                   .decompose(qlinear_conv));
}

}  // namespace

QuantizedProduct::QuantizedProduct(const Expansion& call, Handle a, Handle b)
    : call_(&call),
      a_is_vector_(a.rank() == 1),
      b_is_vector_(b.rank() == 1),
      a_(a_is_vector_ ? reshape(a, {1, a.shape()[0]}) : a),
      b_(b_is_vector_ ? reshape(b, {b.shape()[0], 1}) : b) {
  if (a.rank() == 0 || b.rank() == 0) call.invalid("cannot multiply scalars");
}

Handle QuantizedProduct::sums(Handle a_zero_point, Handle b_zero_point) const {
  const Handle p = fit(*call_, a_zero_point, a_, kInnerOfLeft);
  const Handle q = fit(*call_, b_zero_point, b_, kInnerOfRight);
  return call("frit.ByteProduct", {a_, p, b_, q});
}

Handle QuantizedProduct::scale(Handle a_scale, Handle b_scale) const {
  return call("Mul", {widen(fit(*call_, a_scale, a_, kInnerOfLeft)),
                      widen(fit(*call_, b_scale, b_, kInnerOfRight))});
}

Handle QuantizedProduct::finish(Handle result) const {
  Shape shape = result.shape();
  if (a_is_vector_) shape.erase(shape.end() - 2);
  if (b_is_vector_) shape.pop_back();
  return reshape(result, shape);
}

Handle multiply_in_bytes(const Expansion& call, Handle a, Handle b, const Quantization& of_b) {
  const Quantization of_a = covering(a, Coverage::kEachRow);
  const QuantizedProduct product(call, quantize(a, of_a), b);
  const Handle sums = cast(product.sums(of_a.zero_point, of_b.zero_point), DType::kFloat32);
  return product.finish(sums * product.scale(of_a.scale, of_b.scale));
}

Handle requantize(Handle sums, Handle scale, const Quantization& result) {
  const Handle factor = scale / widen(result.scale);
  return call("frit.Requantize",
              {cast(sums, DType::kFloat32) * factor, factor.like(1), result.zero_point});
}

void add_quantized_products(Registry& registry) {
  add_matrix_products(registry);
  add_convolutions(registry);
}

}  // namespace frit::ops
