// ONNX Runtime's RotaryEmbedding, which can take its positions from an offset.
#include "ops/attention/heads.h"

namespace frit::ops {
namespace {

enum RotaryOperand : uint8_t { kRotaryInput, kRotaryPositions, kRotaryCosines };

// If whole heads rotate, the size of the tables says how many heads there are.
Expr count_heads(const Expansion& x, const Expr& rotated) {
  if (x.integer("num_heads") != 0 || x.integer("rotary_embedding_dim") != 0) {
    return head_count(x, "num_heads");
  }
  const Expr hidden = x.shape(kRotaryInput)[2];
  x.env().require(sym::at_least(rotated, 1), "a cos_cache that is not empty");
  x.env().require(sym::at_least(hidden, rotated), "at least one head");
  return sym::floor_div(hidden, rotated);
}

// Tables may be as wide as a whole head needs, although only a part of each head rotates. ONNX
// Runtime then reads their elements, in order, as rows of the width that the part needs.
Handle rotate_by_wide_tables(const Expansion& x, const Expr& head_size) {
  const Shape shape = x.shape(kRotaryCosines);
  const Expr pairs = sym::floor_div(x.integer("rotary_embedding_dim"), 2);
  const Expr surplus = (shape[1] * 2) - x.integer("rotary_embedding_dim");
  x.env().require(sym::equal(sym::min(surplus, sym::floor_div(head_size, 2) - shape[1]), 0),
                  "a cosine for each pair that it rotates, or for each pair of a head");
  x.env().require(sym::equal(pairs * 2, x.integer("rotary_embedding_dim")),
                  "an even rotary_embedding_dim");
  Handles operands = x.inputs();
  for (const int table : {int{kRotaryCosines}, kRotaryCosines + 1}) {
    const Handle flat = reshape(shaped_input(x, table, shape), {sym::product(shape)});
    operands[table] = reshape(slice(flat, 0, 0, shape[0] * pairs), {shape[0], pairs});
  }
  return call("com.microsoft.RotaryEmbedding", operands, x.node().attributes);
}

Handle rotary(Expansion& x) {
  if (x.flag("is_packed_batching")) x.unsupported("has is_packed_batching");
  if (x.rank(kRotaryInput) != 3 && x.rank(kRotaryInput) != 4)
    x.invalid("needs an input of rank 3 or 4");
  const bool is_merged = x.rank(kRotaryInput) == 3;
  const Expr rotated = ranked_input(x, kRotaryCosines, 2).shape()[1] * 2;
  const Handle heads = is_merged ? split_heads(x, x.input(kRotaryInput), count_heads(x, rotated))
                                 : x.input(kRotaryInput);
  const Shape shape = heads.shape();
  const int64_t stated = x.integer("rotary_embedding_dim");
  if (stated > 0 && rotated != Expr(stated)) return rotate_by_wide_tables(x, shape[3]);
  x.env().require(sym::equal(rotated, stated == 0 ? shape[3] : stated),
                  "a cosine for each pair that it rotates");

  const Handle positions =
      x.rank(kRotaryPositions) < 2
          ? scalar_input(x, kRotaryPositions) + reshape(iota(x.builder(), shape[2]), {1, shape[2]})
          : shaped_input(x, kRotaryPositions, {shape[0], shape[2]});
  const Handle result = rotate(x, heads, kRotaryCosines, positions,
                               x.flag("interleaved") ? Pairing::kNeighbours : Pairing::kHalves);
  return is_merged ? merge_heads(result) : result;
}

}  // namespace

// The attribute "scale" has no effect, as in ONNX Runtime.
void add_microsoft_rotary(Registry& registry) {
  registry.add(OpDef("com.microsoft.RotaryEmbedding",
                     "RotaryEmbedding, where one position stands for those from it on.")
                   .input("input")
                   .input("position_ids", kInt64Type)
                   .input("cos_cache")
                   .input("sin_cache")
                   .output("output")
                   .dtypes(kFloatTypes)
                   .attribute("interleaved", 0)
                   .attribute("is_packed_batching", 0)
                   .attribute("num_heads", 0)
                   .attribute("rotary_embedding_dim", 0)
                   .attribute("scale", 1.0)
                   .decompose(rotary));
}

}  // namespace frit::ops
