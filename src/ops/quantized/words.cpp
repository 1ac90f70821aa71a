#include "ops/quantized/words.h"

namespace frit::ops {
namespace {

constexpr int kByteBits = 8;

// Pads one axis, counted from the end, with zeros to a multiple of `terms`.
Handle filled_to_words(Handle bytes, int from_end, int64_t terms) {
  const Expr depth = bytes.shape()[bytes.rank() - from_end];
  Shape after(bytes.rank());
  after[bytes.rank() - from_end] = sym::align(depth, terms) - depth;
  return pad(bytes, bytes.like(0), Shape(bytes.rank()), after);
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

}  // namespace

Handle shifted_to(Handle bytes, DType dtype) {
  if (bytes.dtype() == dtype) return bytes;
  const Handle wide = cast(bytes, DType::kInt32);
  return cast(wide + wide.like(dtype == DType::kUInt8 ? 128 : -128), dtype);
}

Handle as_fields(Handle bytes, int64_t terms) {
  return filled_to_words(cast(bytes, terms == 2 ? DType::kUInt16 : DType::kUInt8), 1, terms);
}

Handle as_words(Handle bytes, int64_t terms) {
  return call("frit.Words", {filled_to_words(bytes, 2, terms)}, {{"terms", terms}});
}

bool is_zero(Handle value) {
  const ConstantPtr& constant = value.value().constant;
  if (!constant) return false;
  for (int64_t i = 0; i < constant->size(); ++i) {
    if (constant->element(i).integer() != 0) return false;
  }
  return true;
}

void add_words(Registry& registry) {
  registry.add(OpDef("frit.Words", "Each few rows of bytes as one row of words, the first lowest.")
                   .input("bytes")
                   .output("words")
                   .dtypes({DType::kInt8})
                   .required_attribute<int64_t>("terms")
                   .trait(Trait::kPrecomputed)
                   .shape(words_type)
                   .lower(word_element));
}

}  // namespace frit::ops
