// The matrix product of bytes less their zero points. choose-algorithms replaces the plain
// frit.ByteProduct by frit.ByteDotProduct, which uses dot-product instructions.
//
// Those instructions multiply unsigned bytes by signed ones, several neighbours of the inner axis
// at a time. So the operands are shifted to those dtypes and read as words, and the zero points
// come in afterwards: sum((a - p)(b - q)) = sum(a b) - p sum(b - q) - q sum(a). The arithmetic
// wraps as int32 does.
#include "ops/quantized/quantization.h"

namespace frit::ops {
namespace {

constexpr int kByteBits = 8;

// Adds or subtracts 128 if the signedness has to change. The difference of two shifted values stays
// what it was.
Handle shifted_to(Handle bytes, DType dtype) {
  if (bytes.dtype() == dtype) return bytes;
  const Handle wide = cast(bytes, DType::kInt32);
  return cast(wide + wide.like(dtype == DType::kUInt8 ? 128 : -128), dtype);
}

// Pads one axis, counted from the end, with zeros to a multiple of `terms`.
Handle filled_to_words(Handle bytes, int from_end, int64_t terms) {
  const Expr depth = bytes.shape()[bytes.rank() - from_end];
  Shape after(bytes.rank());
  after[bytes.rank() - from_end] = sym::align(depth, terms) - depth;
  return pad(bytes, bytes.like(0), Shape(bytes.rank()), after);
}

bool is_zero(Handle value) {
  const ConstantPtr& constant = value.value().constant;
  if (!constant) return false;
  for (int64_t i = 0; i < constant->size(); ++i) {
    if (constant->element(i).integer() != 0) return false;
  }
  return true;
}

Type words_type(const Inference& call) {
  const int64_t terms = call.integer("terms");
  Shape shape = call.shape(0);
  Expr& depth = shape[shape.size() - 2];
  depth = sym::floor_div(depth, terms);
  return {terms == 2 ? DType::kUInt16 : DType::kUInt32, shape};
}

loop::Value word_element(Element& e) {
  const int64_t terms = e.integer("terms");
  const DType dtype = e.result().dtype;
  loop::Value word = e.builder().literal(Scalar::from_integer(dtype, 0));
  for (int i = 0; i < terms; ++i) {
    Index index = e.index();
    index[index.size() - 2] = (index[index.size() - 2] * terms) + i;
    const loop::Value byte = cast(bit_cast(e.load(0, index), DType::kUInt8), dtype);
    word = word | (byte << byte.like(kByteBits * i));
  }
  return word;
}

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
    return Element::Factors{e.load_word(0, at(0, row, k[0] * dtype_size(e.dtype(1)))),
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
  const Handle left = shifted_to(a, DType::kUInt8);
  const Handle right = shifted_to(b, DType::kInt8);
  const Handle fields =
      filled_to_words(cast(left, terms == 2 ? DType::kUInt16 : DType::kUInt8), 1, terms);
  const Handle words = call("frit.Words", {filled_to_words(right, 2, terms)}, {{"terms", terms}});
  Handle sums = call("frit.DotProducts", {fields, words});

  const Handle p = shifted_to(x.input(1), DType::kUInt8);
  const Handle q = shifted_to(x.input(3), DType::kInt8);
  if (!is_zero(p)) {
    const Handle centered = cast(right, DType::kInt32) - cast(q, DType::kInt32);
    sums = sums - (cast(p, DType::kInt32) * reduce(centered, "sum", {b.rank() - 2}));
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
  registry.add(
      byte_product("frit.ByteDotProduct", "frit.ByteProduct, by dot products of `terms` bytes.")
          .required_attribute<int64_t>("terms")
          .decompose(multiply_words));
  registry.add(OpDef("frit.Words", "Each few rows of bytes as one row of words, the first lowest.")
                   .input("bytes")
                   .output("words")
                   .dtypes({DType::kInt8})
                   .required_attribute<int64_t>("terms")
                   .trait(Trait::kPrecomputed)
                   .shape(words_type)
                   .lower(word_element));
  registry.add(OpDef("frit.DotProducts", "Multiplies rows of fields by columns of words.")
                   .input("fields", DTypeSet{DType::kUInt8, DType::kUInt16})
                   .contiguous()
                   .input("words")
                   .output("sums")
                   .dtypes({DType::kUInt16, DType::kUInt32})
                   .shape(dots_type)
                   .lower(dots_element));
}

}  // namespace frit::ops
