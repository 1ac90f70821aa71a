// Operators that give the same elements, in the same order, another shape.
#include <algorithm>
#include <span>

#include "ops/common.h"

namespace frit::ops {
namespace {

OpDef reinterpret() {
  return OpDef("frit.Reinterpret", "The elements in a given shape that has as many.")
      .input("data")
      .output("reshaped")
      .dtypes(kAnyType)
      .required_attribute<Shape>("shape")
      .trait(Trait::kView)
      .trait(Trait::kReshapes)
      .shape(shaped_by_attribute)
      .lower([](Element& e) {
        return e.load(0, graph::reshape_index(e.index(), e.result().shape, e.shape(0)));
      });
}

Expr count_zeros(const Shape& sizes) {
  Expr count;
  for (const Expr& size : sizes) count = count + 1 - sym::min(size, 1);
  return count;
}

Expr product_without_zeros(const Shape& sizes) {
  return sym::product(map_to_vector(sizes, [](const Expr& size) { return sym::max(size, 1); }));
}

// The size that -1 stands for, where the other sizes may include a 0. The totals alone would then
// leave the size open, so zeros cancel in pairs: an empty batch keeps its other sizes. The size is
// required to exist only where `is_needed` is 1.
Expr remaining_size_beside_zeros(const Expansion& x, const Shape& from, const Shape& others,
                                 const Expr& is_needed) {
  const Expr spare_zeros = count_zeros(from) - count_zeros(others);
  x.env().require(sym::at_least(is_needed * spare_zeros, 0), "no size of 0 beside the size -1");
  const Expr is_full = 1 - sym::clamp(spare_zeros, 0, 1);
  const Expr total = product_without_zeros(from);
  const Expr known = product_without_zeros(others);
  const Expr left_over = x.env().abbreviate(is_needed * is_full * sym::mod(total, known));
  x.env().require(sym::equal(left_over, 0), "a shape that divides its input's size");
  return x.env().abbreviate(is_full * sym::floor_div(total, known));
}

// The size that -1 stands for. Sizes on both sides cancel first, which keeps the formula simple.
Expr remaining_size(const Expansion& x, Shape from, Shape others) {
  std::erase_if(others, [&](const Expr& size) {
    const auto same = std::ranges::find(from, size);
    if (same == from.end()) return false;
    from.erase(same);
    return true;
  });
  const Expr total = sym::product(from);
  const Expr known = sym::product(others);
  if (x.env().guard(sym::at_least(known, 1)) != true) {
    return remaining_size_beside_zeros(x, from, others, 1);
  }
  x.env().require(sym::equal(sym::mod(total, known), 0), "a shape that divides its input's size");
  return sym::floor_div(total, known);
}

// The size on one axis, with 1 in the place of -1.
Expr given_size(const Expansion& x, int axis, const Expr& entry, const Expr& is_inferred) {
  if (is_inferred == 1) return 1;
  // A 0 copies the input's size. If the entry is already the input's size on this axis, copying
  // makes no difference.
  const bool is_same = axis < x.rank(0) && entry == x.shape(0)[axis];
  const bool can_copy = !is_same && !x.flag("allowzero");
  if (can_copy && axis >= x.rank(0)) {
    x.env().require(sym::not_equal(entry, 0), "no size of 0 past its input's last axis");
  }
  const Expr is_copied =
      can_copy && axis < x.rank(0) ? 1 - x.env().indicator(sym::not_equal(entry, 0)) : 0;
  if (is_copied == 1) return x.shape(0)[axis];
  if (is_copied == 0 && is_inferred == 0) return entry;
  const Expr copied = is_copied == 0 ? 0 : is_copied * x.shape(0)[axis];
  return x.env().abbreviate(entry + (2 * is_inferred) + copied);
}

// Fills in the size for -1, in a call that may have its -1 on any of several axes, or on none.
void infer_by_formula(const Expansion& x, Shape& to, const Shape& is_inferred, const Expr& count) {
  const Expr rest = remaining_size_beside_zeros(x, x.shape(0), to, count);
  for (int axis = 0; axis < count_of(to); ++axis) {
    if (is_inferred[axis] == 0) continue;
    to[axis] = x.env().abbreviate(to[axis] + (is_inferred[axis] * (rest - 1)));
  }
}

Handle reshape_to_operand(Expansion& x) {
  if (x.rank(1) != 1) x.invalid("needs a vector for its shape");
  Shape to = x.contents(1);
  Shape is_inferred;
  Expr count;
  for (int axis = 0; axis < count_of(to); ++axis) {
    is_inferred.push_back(1 - x.env().indicator(sym::at_least(to[axis], 0)));
    count = count + is_inferred[axis];
    x.env().require(sym::at_least(to[axis], -1), "no size below -1");
    to[axis] = given_size(x, axis, to[axis], is_inferred[axis]);
  }
  x.env().require(sym::at_most(count, 1), "at most one size of -1");
  if (const auto inferred = std::ranges::find(is_inferred, 1); inferred != is_inferred.end()) {
    Shape others = to;
    others.erase(others.begin() + (inferred - is_inferred.begin()));
    to[inferred - is_inferred.begin()] = remaining_size(x, x.shape(0), others);
    return reshape(x.input(0), to);
  }
  if (count != 0) infer_by_formula(x, to, is_inferred, count);
  x.env().require(sym::equal(sym::product(x.shape(0)), sym::product(to)),
                  "a shape with as many elements as its input");
  return reshape(x.input(0), to);
}

Handle flatten(Expansion& x) {
  const Shape shape = x.shape(0);
  const int axis =
      x.integer("axis") == x.rank(0) ? x.rank(0) : x.axis(x.integer("axis"), x.rank(0));
  const std::span<const Expr> sizes(shape);
  return reshape(x.input(0), {sym::product(sizes.first(axis)), sym::product(sizes.subspan(axis))});
}

Handle squeeze(Expansion& x) {
  const Shape from = x.shape(0);
  // An axis may be named twice, as in ONNX Runtime.
  const std::vector<int> axes = map_to_vector(
      x.has(1) ? x.integers(1) : Integers{}, [&](int64_t axis) { return x.axis(axis, x.rank(0)); });
  Shape to;
  for (int axis = 0; axis < x.rank(0); ++axis) {
    if (contains(axes, axis)) {
      x.env().require(sym::equal(from[axis], 1), "size 1 on each axis that it removes");
    } else if (!axes.empty() || x.env().insist(sym::not_equal(from[axis], 1))) {
      to.push_back(from[axis]);
    }
  }
  return reshape(x.input(0), to);
}

Handle unsqueeze(Expansion& x) {
  const Integers given = x.integers(1);
  std::vector<int> axes = x.axes(given, x.rank(0) + count_of(given));
  std::ranges::sort(axes);
  Shape shape = x.shape(0);
  for (const int axis : axes) shape.insert(shape.begin() + axis, 1);
  return reshape(x.input(0), shape);
}

}  // namespace

void add_reshapes(Registry& registry) {
  registry.add(reinterpret());
  registry.add(OpDef("Reshape", "Changes the shape. -1 is worked out, and 0 copies a size.")
                   .trait(Trait::kRearranges)
                   .input("data")
                   .input("shape", kInt64Type)
                   .giving_sizes()
                   .output("reshaped")
                   .dtypes(kAnyType)
                   .attribute("allowzero", 0)
                   .decompose(reshape_to_operand));
  registry.add(OpDef("Flatten", "Makes a matrix of the axes before `axis` and the rest.")
                   .trait(Trait::kRearranges)
                   .input("input")
                   .output("output")
                   .dtypes(kAnyType)
                   .attribute("axis", 1)
                   .decompose(flatten));
  registry.add(OpDef("Squeeze", "Removes the given axes of size 1, or all such.")
                   .trait(Trait::kRearranges)
                   .input("data")
                   .optional_input("axes", kInt64Type)
                   .giving_sizes()
                   .output("squeezed")
                   .dtypes(kAnyType)
                   .decompose(squeeze));
  registry.add(OpDef("Unsqueeze", "Inserts axes of size 1.")
                   .trait(Trait::kRearranges)
                   .input("data")
                   .input("axes", kInt64Type)
                   .giving_sizes()
                   .output("expanded")
                   .dtypes(kAnyType)
                   .decompose(unsqueeze));
  registry.add(OpDef("Identity", "Passes its input on.")
                   .trait(Trait::kRearranges)
                   .input("input")
                   .output("output")
                   .dtypes(kAnyType)
                   .decompose([](Expansion& x) { return x.input(0); }));
}

}  // namespace frit::ops
