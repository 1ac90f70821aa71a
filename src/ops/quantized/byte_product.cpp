// The matrix product of bytes less their zero points. choose-algorithms replaces the plain
// frit.ByteProduct by frit.ByteDotProduct, which uses dot-product instructions.
#include "ops/quantized/words.h"

namespace frit::ops {
namespace {

Type dots_type(const Inference& call) {
  const Shape a = call.shape(0);
  const Shape b = call.shape(1);
  Shape shape = call.broadcast({a.begin(), a.end() - 2}, {b.begin(), b.end() - 2});
  shape.insert(shape.end(), {a[a.size() - 2], b.back()});
  return {DType::kInt32, shape};
}

loop::Value dots_element(Element& e) {
  const Expr row = e.index()[e.index().size() - 2];
  const Expr column = e.index().back();
  const auto at = [&](int operand, const Expr& i, const Expr& j) {
    Index index = e.broadcast_index(operand, 2);
    index.insert(index.end(), {i, j});
    return index;
  };
  const auto factors = [&](const Index& k) {
    return Element::Factors{load_fields(e, at(0, row, k[0] * dtype_size(e.dtype(1)))),
                            e.load(1, at(1, k[0], column))};
  };
  return e.contract(column, {e.shape(1)[e.rank(1) - 2]}, factors, Op::kDot);
}

Handle multiply_widened(Expansion& x) {
  return call("MatMul", {centered(x.input(0), x.input(1)), centered(x.input(2), x.input(3))});
}

Handle multiply_words(Expansion& x) {
  const Handle a = x.input(0);
  const Handle b = x.input(2);
  const int64_t terms = x.integer("terms");
  const auto& order = x.attribute<Integers>("b_order");
  const Handle right = shifted_to(transpose(b, order), DType::kInt8);
  const Handle fields = as_fields(shifted_to(a, x.attribute<DType>("bytes")), terms);
  Handle sums = call("frit.DotProducts", {fields, as_words(b, order, terms)});

  const Handle p = shifted_to(x.input(1), x.attribute<DType>("bytes"));
  const Handle q = shifted_to(x.input(3), DType::kInt8);
  if (!is_zero(p)) {
    sums = sums - (cast(p, DType::kInt32) * centered_sums(right, q, {b.rank() - 2}));
  }
  if (is_zero(q)) return sums;
  return sums -
         (cast(q, DType::kInt32) * reduce(cast(fields, DType::kInt32), "sum", {a.rank() - 1}));
}

// A and B are stacks of matrices, and a zero point does not change along the inner axis.
OpDef byte_product(std::string name, std::string summary) {
  return OpDef(std::move(name), std::move(summary))
      .input("A", kByteTypes)
      .input("a_zero_point", kByteTypes)
      .input("B", kByteTypes)
      .input("b_zero_point", kByteTypes)
      .output("Y");
}

}  // namespace

void add_byte_product(Registry& registry) {
  registry.add(
      byte_product("frit.ByteProduct", "The exact product, as int32.").decompose(multiply_widened));
  registry.add(byte_product("frit.ByteDotProduct",
                            "frit.ByteProduct, with B's axes in `b_order`, by dot products.")
                   .required_attribute<Integers>("b_order")
                   .required_attribute<DType>("bytes")
                   .required_attribute<int64_t>("terms")
                   .decompose(multiply_words));
  registry.add(OpDef("frit.DotProducts", "Multiplies rows of fields by columns of words.")
                   .input("fields", kFieldTypes)
                   .contiguous()
                   .input("words")
                   .output("sums")
                   .dtypes(kWordTypes)
                   .shape(dots_type)
                   .lower(dots_element));
}

}  // namespace frit::ops
