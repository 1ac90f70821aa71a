// Rotary position embedding: each pair of a head's elements is a point, turned by an angle.
#include "ops/attention/heads.h"

namespace frit::ops {
namespace {

enum RotaryOperand : uint8_t { kX, kCosines, kSines, kPositions };

// Repeats each pair's factor, which is on the last axis, for both members of the pair.
Handle spread(Handle table, Pairing pairing) {
  Shape wide = table.shape();
  wide.back() = wide.back() * 2;
  Shape shape = table.shape();
  const auto place = static_cast<size_t>(table.rank() - (pairing == Pairing::kHalves ? 1 : 0));
  shape.insert(shape.begin() + place, 1);
  const Handle once = reshape(table, shape);
  shape[place] = 2;
  return reshape(expand(once, shape), wide);
}

// Each pair (a, b) becomes (-b, a). Both shifts read whole runs of memory, whatever the pairing.
Handle quarter_turn(Handle points, Pairing pairing) {
  const Expr width = points.shape()[3];
  const Expr distance = pairing == Pairing::kHalves ? sym::floor_div(width, 2) : Expr(1);
  const auto shifted = [&](const Expr& by) {
    return widen(pad(points, points.like(0), {0, 0, 0, by}, {0, 0, 0, -by}));
  };
  const Handle place = iota(*points.builder, width);
  const Handle is_first =
      pairing == Pairing::kHalves
          ? call("Less", {place, size_value(*points.builder, distance)})
          : call("Equal", {call("BitwiseAnd", {place, place.like(1)}), place.like(0)});
  return where(is_first, call("Neg", {shifted(-distance)}), shifted(distance));
}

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
  std::optional<Handle> positions;
  if (x.has(kPositions)) positions = ranked_input(x, kPositions, 2);
  const Handle result = rotate(x, heads, kCosines, positions, pairing);
  return is_merged ? merge_heads(result) : result;
}

}  // namespace

// The tables are spread before they are read, so that all the heads read the same plain rows.
Handle rotate(const Expansion& given, Handle x, int cosines, std::optional<Handle> positions,
              Pairing pairing) {
  const Shape shape = x.shape();
  const Handle cosine = ranked_input(given, cosines, positions ? 2 : 3);
  const Handle sine = shaped_input(given, cosines + 1, cosine.shape());
  const Expr width = cosine.shape().back() * 2;
  given.env().require(sym::at_most(width, shape[3]), "heads as large as the part that it rotates");
  const auto for_each_head = [&](Handle table) {
    const Handle rows = widen(positions ? call("Gather", {spread(table, pairing), *positions})
                                        : spread(table, pairing));
    require_fits(given, rows.shape(), {shape[0], shape[2], width});
    return reshape(expand(rows, {shape[0], shape[2], width}), {shape[0], 1, shape[2], width});
  };

  const Handle points = slice(x, 3, 0, width);
  const Handle turned = (widen(points) * for_each_head(cosine)) +
                        (quarter_turn(points, pairing) * for_each_head(sine));
  const Handle result = cast(turned, x.dtype());
  const Expr rest = given.env().facts().simplify(shape[3] - width);
  return rest == 0 ? result : concat({result, slice(x, 3, width, rest)}, 3);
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
