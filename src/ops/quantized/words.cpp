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
  Shape shape = map_to_vector(call.attribute<Integers>("order"),
                              [&](int64_t axis) { return call.shape(0)[axis]; });
  Expr& depth = shape[shape.size() - 2];
  depth = sym::floor_div(depth, terms);
  return {terms == 2 ? DType::kInt16 : DType::kInt32, shape};
}

int word_axis(const Element& e) {
  return static_cast<int>(e.attribute<Integers>("order")[e.rank(0) - 2]);
}

Index first_byte(const Element& e) {
  Index index(e.rank(0));
  for (int i = 0; i < e.rank(0); ++i) index[e.attribute<Integers>("order")[i]] = e.index()[i];
  index[word_axis(e)] = index[word_axis(e)] * e.integer("terms");
  return index;
}

loop::Value word_element(Element& e) {
  const DType dtype = e.integer("terms") == 2 ? DType::kUInt16 : DType::kUInt32;
  loop::Value word = e.builder().literal(Scalar::from_integer(dtype, 0));
  Index index = first_byte(e);
  for (int i = 0; i < e.integer("terms"); ++i) {
    const loop::Value byte = cast(bit_cast(e.load(0, index), DType::kUInt8), dtype);
    word = word | (byte << byte.like(kByteBits * i));
    index[word_axis(e)] = index[word_axis(e)] + 1;
  }
  return bit_cast(word, e.result().dtype);
}

loop::Value packed_word_element(Element& e) {
  return e.load_word(0, first_byte(e), e.result().dtype,
                     e.value(0).strides()[word_axis(e)].offset());
}

loop::Value flipped_element(Element& e) {
  const loop::Value byte = bit_cast(e.input(0), DType::kUInt8);
  return bit_cast(byte ^ byte.like(128), e.result().dtype);
}

OpDef words_definition(std::string name, std::string summary) {
  return OpDef(std::move(name), std::move(summary))
      .input("bytes")
      .output("words")
      .dtypes(kByteTypes)
      .required_attribute<Integers>("order")
      .required_attribute<int64_t>("terms")
      .shape(words_type);
}

}  // namespace

Handle shifted_to(Handle bytes, DType dtype) {
  return bytes.dtype() == dtype ? bytes : call("frit.FlipSign", {bytes});
}

Handle as_fields(Handle bytes, int64_t terms) {
  return filled_to_words(terms == 2 ? cast(bytes, DType::kUInt16) : bytes, 1, terms);
}

loop::Value load_fields(Element& e, Index index) {
  return e.load_word(0, std::move(index), is_signed(e.dtype(0)) ? DType::kInt32 : DType::kUInt32);
}

// Packing a weight can be undone, so the weight is in memory once. Words that are computed from a
// weight are a second copy.
Handle as_words(Handle bytes, const Integers& order, int64_t terms) {
  const ConstantPtr constant = bytes.value().constant;
  if (constant && constant->size() > 0 && constant->shape()[order[order.size() - 2]] % terms == 0) {
    return call("frit.PackedWords", {bytes}, {{"order", order}, {"terms", terms}});
  }
  const Handle whole = filled_to_words(transpose(shifted_to(bytes, DType::kInt8), order), 2, terms);
  return call("frit.Words", {whole}, {{"order", axis_range(0, bytes.rank())}, {"terms", terms}});
}

Handle centered_sums(Handle b, Handle q, const Integers& axes) {
  Expr count = 1;
  for (const int64_t axis : axes) count = count * b.shape()[axis];
  if (!count.constant()) return reduce(centered(b, q), "sum", axes);
  const Handle terms = b.builder->scalar(Scalar::from_integer(DType::kInt32, count.offset()));
  return reduce(cast(b, DType::kInt32), "sum", axes) - (cast(q, DType::kInt32) * terms);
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
  registry.add(words_definition("frit.Words",
                                "Each few rows of int8s as one row of words, the first lowest.")
                   .trait(Trait::kPrecomputed)
                   .lower(word_element));
  registry.add(words_definition("frit.PackedWords", "frit.Words of a constant, shifted to int8.")
                   .trait(Trait::kView)
                   .lower(packed_word_element));
  registry.add(unary("frit.FlipSign", "An int8 plus 128 as a uint8, or the reverse.", kByteTypes)
                   .trait(Trait::kView)
                   .trait(Trait::kSelfInverse)
                   .shape([](Inference& call) {
                     return Type{is_signed(call.dtype(0)) ? DType::kUInt8 : DType::kInt8,
                                 call.shape(0)};
                   })
                   .lower(flipped_element));
}

}  // namespace frit::ops
