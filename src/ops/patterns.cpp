// Regular patterns of a tensor's elements: repeats and triangles.
#include "ops/common.h"

namespace frit::ops {
namespace {

// Puts a new axis before each one, broadcasts along it, and merges the pair.
Handle tile(Expansion& x) {
  const Shape repeats = x.sizes(1);
  if (count_of(repeats) != x.rank(0)) x.invalid("needs one repeat for each axis");
  Shape spaced;
  Shape repeated;
  Shape merged;
  for (int axis = 0; axis < x.rank(0); ++axis) {
    const Expr size = x.shape(0)[axis];
    spaced.insert(spaced.end(), {1, size});
    repeated.insert(repeated.end(), {repeats[axis], size});
    merged.push_back(repeats[axis] * size);
  }
  return reshape(expand(reshape(x.input(0), spaced), repeated), merged);
}

Handle triangle(Expansion& x) {
  if (x.rank(0) < 2) x.invalid("needs an input of rank 2 or more");
  const Handle row = iota(x.builder(), x.shape(0)[x.rank(0) - 2], 1);
  const Handle diagonal = iota(x.builder(), x.shape(0).back()) - row;
  const Handle k = x.has(1) ? scalar_input(x, 1) : diagonal.like(0);
  const Handle is_kept = call(x.flag("upper") ? "GreaterOrEqual" : "LessOrEqual", {diagonal, k});
  return call("Where", {is_kept, x.input(0), x.input(0).like(0)});
}

}  // namespace

void add_patterns(Registry& registry) {
  registry.add(OpDef("Tile", "Repeats the whole input along each axis.")
                   .input("input")
                   .input("repeats", kInt64Type)
                   .giving_sizes()
                   .output("output")
                   .decompose(tile));
  registry.add(OpDef("Trilu", "Keeps each matrix from diagonal k up, or down, and zeroes the rest.")
                   .input("input")
                   .optional_input("k", kInt64Type)
                   .output("output")
                   .attribute("upper", 1)
                   .decompose(triangle));
}

}  // namespace frit::ops
