// Regular patterns of a tensor's elements: repeats, triangles, diagonals and one-hot rows.
#include "ops/common.h"

namespace frit::ops {
namespace {

// Puts a new axis before each axis, broadcasts along the new axis, and merges the pair.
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

// Which diagonal each element of the first operand's matrices is on. The main diagonal is 0, and
// the diagonals above it count up.
Handle diagonals(const Expansion& x) {
  const Handle row = iota(x.builder(), x.shape(0)[x.rank(0) - 2], 1);
  return iota(x.builder(), x.shape(0).back()) - row;
}

Handle triangle(Expansion& x) {
  if (x.rank(0) < 2) x.invalid("needs an input of rank 2 or more");
  const Handle diagonal = diagonals(x);
  const Handle k = x.has(1) ? scalar_input(x, 1) : diagonal.like(0);
  const Handle is_kept = call(x.flag("upper") ? "GreaterOrEqual" : "LessOrEqual", {diagonal, k});
  return call("Where", {is_kept, x.input(0), x.input(0).like(0)});
}

Handle eye_like(Expansion& x) {
  if (x.rank(0) != 2) x.invalid("needs a matrix");
  const Handle k = x.builder().scalar(Scalar::from_integer(DType::kInt64, x.integer("k")));
  return cast(call("Equal", {diagonals(x), k}),
              x.has_attribute("dtype") ? x.attribute<DType>("dtype") : x.dtype(0));
}

Handle one_hot(Expansion& x) {
  const int axis = x.axis(x.integer("axis"), x.rank(0) + 1);
  one_element_input(x, 1);
  const Expr depth = x.sizes(1)[0];
  x.env().require(sym::equal(sym::product(x.shape(2)), 2), "two elements in its input values");
  const Handle values = reshape(x.input(2), {2});

  Shape spaced = x.shape(0);
  spaced.insert(spaced.begin() + axis, 1);
  Handle chosen = cast(reshape(x.input(0), spaced), DType::kInt64);
  if (!kUnsignedTypes.contains(x.dtype(0))) {
    const Handle wrapped = chosen + size_value(x.builder(), depth);
    chosen = where(call("Less", {chosen, chosen.like(0)}), wrapped, chosen);
  }
  const Handle is_hot = call("Equal", {chosen, iota(x.builder(), depth, x.rank(0) - axis)});
  const Handle off = slice(values, 0, 0, 1);
  return where(is_hot, slice(values, 0, 1, 1), off);
}

}  // namespace

void add_patterns(Registry& registry) {
  registry.add(OpDef("Tile", "Repeats the whole input along each axis.")
                   .input("input")
                   .input("repeats", kInt64Type)
                   .giving_sizes()
                   .output("output")
                   .dtypes(kAnyType)
                   .decompose(tile));
  registry.add(OpDef("Trilu", "Keeps each matrix from diagonal k up, or down, and zeroes the rest.")
                   .input("input")
                   .optional_input("k", kInt64Type)
                   .output("output")
                   .dtypes(kAnyType)
                   .attribute("upper", 1)
                   .decompose(triangle));
  registry.add(OpDef("EyeLike", "Ones on diagonal k and zeros elsewhere, in the shape of a matrix.")
                   .input("input")
                   .output("output")
                   .optional_attribute<DType>("dtype")
                   .attribute("k", 0)
                   .decompose(eye_like));
  registry.add(
      OpDef("OneHot",
            "A new axis of size depth, with values[1] at each index and values[0] elsewhere.")
          .input("indices", kNumericTypes)
          .input("depth", kNumericTypes)
          .giving_sizes()
          .input("values")
          .output("output")
          .dtypes(kAnyType)
          .attribute("axis", -1)
          .decompose(one_hot));
}

}  // namespace frit::ops
