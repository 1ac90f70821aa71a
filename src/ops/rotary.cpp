// Rotary position embedding: each pair of a head's elements is a point, turned by an angle.
#include "ops/heads.h"

namespace frit::ops {
namespace {

enum Operand : uint8_t { kX, kCosines, kSines, kPositions };

Handle onnx_rotary(Expansion& x) {
  if (x.rank(kX) != 3 && x.rank(kX) != 4) x.invalid("needs an input of rank 3 or 4");
  const bool is_merged = x.rank(kX) == 3;
  const Handle heads =
      is_merged ? split_heads(x, x.input(kX), head_count(x, "num_heads")) : x.input(kX);
  const int64_t stated = x.integer("rotary_embedding_dim");
  const Shape angles = ranked_input(x, kCosines, x.has(kPositions) ? 2 : 3).shape();
  x.env().require(sym::equal(angles.back() * 2, stated == 0 ? heads.shape()[3] : stated),
                  "a cosine for each pair that it rotates");

  const Pairing pairing = x.flag("interleaved") ? Pairing::kNeighbours : Pairing::kHalves;
  const Handle result =
      x.has(kPositions)
          ? rotate_at(x, heads, ranked_input(x, kPositions, 2), kCosines, pairing)
          : rotate(x, heads, x.input(kCosines), shaped_input(x, kSines, angles), pairing);
  return is_merged ? merge_heads(result) : result;
}

}  // namespace

Handle rotate(const Expansion& call, Handle x, Handle cosines, Handle sines, Pairing pairing) {
  const Shape shape = x.shape();
  const Expr pairs = cosines.shape()[2];
  call.env().require(sym::at_most(pairs * 2, shape[3]), "heads as large as the part it rotates");
  require_fits(call, cosines.shape(), {shape[0], shape[2], pairs});

  // The two members of a pair lie along an axis of their own.
  const int axis = pairing == Pairing::kHalves ? 3 : 4;
  Shape member{shape[0], shape[1], shape[2], pairs, pairs};
  member[axis] = 1;
  Shape both = member;
  both[axis] = 2;
  const auto for_each_head = [&](Handle factors) {
    const Handle whole = expand(widen(factors), {shape[0], shape[2], pairs});
    return reshape(whole, {shape[0], 1, shape[2], member[3], member[4]});
  };
  const Handle cosine = for_each_head(cosines);
  const Handle sine = for_each_head(sines);
  const Handle points = reshape(slice(x, 3, 0, pairs * 2), both);
  const Handle first = widen(slice(points, axis, 0, 1));
  const Handle second = widen(slice(points, axis, 1, 1));
  const Handle turned =
      concat({(first * cosine) - (second * sine), (first * sine) + (second * cosine)}, axis);

  const Handle result = reshape(cast(turned, x.dtype()), {shape[0], shape[1], shape[2], pairs * 2});
  const Expr rest = call.env().facts().simplify(shape[3] - (pairs * 2));
  return rest == 0 ? result : concat({result, slice(x, 3, pairs * 2, rest)}, 3);
}

Handle rotate_at(const Expansion& given, Handle x, Handle positions, int cosines, Pairing pairing) {
  const Handle table = ranked_input(given, cosines, 2);
  const Handle sines = shaped_input(given, cosines + 1, table.shape());
  return rotate(given, x, call("Gather", {table, positions}), call("Gather", {sines, positions}),
                pairing);
}

void add_rotary(Registry& registry) {
  registry.add(OpDef("RotaryEmbedding", "Turns pairs of each head's elements by a token's angles.")
                   .input("X")
                   .input("cos_cache")
                   .input("sin_cache")
                   .optional_input("position_ids", kInt64Type)
                   .output("Y")
                   .dtypes(kFloatTypes)
                   .attribute("interleaved", 0)
                   .optional_attribute<int64_t>("num_heads")
                   .attribute("rotary_embedding_dim", 0)
                   .decompose(onnx_rotary));
}

}  // namespace frit::ops
