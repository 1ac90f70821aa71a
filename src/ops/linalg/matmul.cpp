// Matrix products.
#include <cmath>
#include <utility>

#include "ops/linalg/matmul.h"

namespace frit::ops {
namespace {

constexpr DTypeSet kProductTypes =
    kFloatTypes | kIndexTypes | DTypeSet{DType::kUInt32, DType::kUInt64};

// The batch sizes: all the sizes but the last two.
Shape batch_of(Shape sizes) {
  sizes.resize(sizes.size() - 2);
  return sizes;
}

Type product_type(const Inference& call) {
  const Shape a = call.shape(0);
  const Shape b = call.shape(1);
  call.env().require(sym::equal(a.back(), b[b.size() - 2]), "inner sizes that agree");
  Shape shape = call.broadcast(batch_of(a), batch_of(b));
  shape.insert(shape.end(), {a[a.size() - 2], b.back()});
  return {call.dtype(0), shape};
}

loop::Value product_element(Element& e) {
  const Expr row = e.index()[e.index().size() - 2];
  const Expr column = e.index().back();
  const auto entry = [&](int operand, const Expr& i, const Expr& j) {
    Index index = e.broadcast_index(operand, 2);
    index.insert(index.end(), {i, j});
    return e.load(operand, index);
  };
  return e.contract(column, {e.shape(0).back()}, [&](const Index& k) {
    return Element::Factors{entry(0, row, k[0]), entry(1, k[0], column)};
  });
}

// A vector is one row on the left and one column on the right, and the result lacks that axis.
Handle matmul(Expansion& x) {
  if (x.rank(0) == 0 || x.rank(1) == 0) x.invalid("cannot multiply scalars");
  const Handle a = x.rank(0) == 1 ? reshape(x.input(0), {1, x.shape(0)[0]}) : x.input(0);
  const Handle b = x.rank(1) == 1 ? reshape(x.input(1), {x.shape(1)[0], 1}) : x.input(1);
  const Handle product = call("frit.MatrixProduct", {a, b});
  Shape shape = product.shape();
  if (x.rank(0) == 1) shape.erase(shape.end() - 2);
  if (x.rank(1) == 1) shape.pop_back();
  return reshape(product, shape);
}

Handle scaled(const Expansion& x, Handle value, std::string_view attribute) {
  const double factor = x.attribute<double>(attribute);
  if (!is_float(value.dtype()) && factor != std::trunc(factor)) {
    x.unsupported("scales integers by a fraction");
  }
  return factor == 1 ? value : value * value.like(factor);
}

Handle gemm(Expansion& x) {
  if (x.rank(0) == 0 || x.rank(1) != 2) x.invalid("needs an A with an axis, and a matrix for B");
  const Handle a =
      x.flag("transA") ? transpose(x.input(0), last_two_swapped(x.rank(0))) : x.input(0);
  const Handle b = x.flag("transB") ? transpose(x.input(1), {1, 0}) : x.input(1);
  return finish_gemm(x, call(a.rank() == 1 ? "MatMul" : "frit.MatrixProduct", {a, b}));
}

}  // namespace

Integers last_two_swapped(int rank) {
  Integers order = axis_range(0, rank);
  if (rank > 1) std::swap(order[rank - 2], order[rank - 1]);
  return order;
}

Handle finish_gemm(const Expansion& call, Handle product) {
  product = scaled(call, product, "alpha");
  // As in BLAS, a beta of 0 leaves C unread.
  if (!call.has(2) || call.attribute<double>("beta") == 0) return product;
  require_fits(call, call.shape(2), product.shape());
  return product + scaled(call, call.input(2), "beta");
}

void add_matmul(Registry& registry) {
  registry.add(OpDef("frit.MatrixProduct", "Multiplies stacks of matrices, with broadcasting.")
                   .input("A")
                   .input("B")
                   .output("Y")
                   .dtypes(kProductTypes)
                   .shape(product_type)
                   .lower(product_element));
  registry.add(OpDef("MatMul", "The matrix product, as numpy.matmul.")
                   .input("A")
                   .as_factor()
                   .input("B")
                   .as_factor()
                   .output("Y")
                   .dtypes(kProductTypes)
                   .decompose(matmul));
  registry.add(OpDef("Gemm", "alpha * A B + beta * C, where A and B may be transposed first.")
                   .input("A")
                   .as_factor()
                   .input("B")
                   .as_factor()
                   .optional_input("C")
                   .output("Y")
                   .dtypes(kProductTypes)
                   .attribute("alpha", 1.0)
                   .attribute("beta", 1.0)
                   .attribute("transA", 0)
                   .attribute("transB", 0)
                   .decompose(gemm));
}

}  // namespace frit::ops
