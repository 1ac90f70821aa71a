// Taking evenly spaced parts of a tensor.
#include <algorithm>

#include "ops/common.h"

namespace frit::ops {
namespace {

// Element i on an axis is element start + step * i of the data.
struct Selection {
  explicit Selection(const Shape& whole)
      : starts(whole.size()), steps(whole.size(), 1), shape(whole) {}

  Handle of(Handle data) const {
    return call("frit.Stride", {data}, {{"starts", starts}, {"steps", steps}, {"shape", shape}});
  }

  Shape starts;
  Integers steps;
  Shape shape;
};

OpDef stride() {
  return OpDef("frit.Stride", "Evenly spaced elements, all of which exist.")
      .input("data")
      .output("output")
      .required_attribute<Shape>("starts")
      .required_attribute<Integers>("steps")
      .required_attribute<Shape>("shape")
      .trait(Trait::kView)
      .trait(Trait::kKeepsAxes)
      .shape([](Inference& call) { return Type{call.dtype(0), call.attribute<Shape>("shape")}; })
      .lower([](Element& e) {
        Index source = e.attribute<Shape>("starts");
        for (int axis = 0; axis < e.rank(0); ++axis) {
          source[axis] = source[axis] + (e.index()[axis] * e.attribute<Integers>("steps")[axis]);
        }
        return e.load(0, source);
      });
}

// Files write "as far as it goes" as an extreme of int64. Any number past every size does as well,
// and leaves room for arithmetic.
int64_t tame(int64_t number) { return std::clamp(number, -2 * sym::kMaxSize, 2 * sym::kMaxSize); }

// A negative position counts from the end.
Expr from_front(const Expansion& x, Expr position, const Expr& size) {
  if (position.constant()) position = tame(position.offset());
  // The negative of a size is unlikely to be 0. Anything else is likely to count from the front.
  const bool is_negative = x.env().facts().proves(sym::at_most(position, 0))
                               ? x.env().guard(sym::less(position, 0))
                               : !x.env().guard(sym::at_least(position, 0));
  return is_negative ? position + size : position;
}

Handle slice(Expansion& x) {
  const Shape starts = x.contents(1);
  const Shape ends = x.contents(2);
  const std::vector<int> axes =
      x.axes(x.has(3) ? x.integers(3) : axis_range(0, count_of(starts)), x.rank(0));
  const Integers steps = x.has(4) ? x.integers(4) : Integers(starts.size(), 1);
  if (ends.size() != starts.size() || axes.size() != starts.size() ||
      steps.size() != starts.size()) {
    x.invalid("needs as many starts, ends, axes and steps");
  }
  Selection selection(x.shape(0));
  for (int i = 0; i < count_of(axes); ++i) {
    const Expr size = selection.shape[axes[i]];
    const int64_t step = tame(steps[i]);
    if (step == 0) x.invalid("has a step of 0");
    // Each end is clamped only on the side where that matters: on the other, the result is empty.
    Expr start = sym::max(from_front(x, starts[i], size), 0);
    if (step < 0) start = sym::min(start, size - 1);
    const Expr end = from_front(x, ends[i], size);
    const Expr span = step > 0 ? sym::min(end, size) - start : start - sym::max(end, -1);
    selection.starts[axes[i]] = start;
    selection.shape[axes[i]] = sym::ceil_div(sym::max(span, 0), std::abs(step));
    // A step that is never taken may be too large to multiply by a stride.
    const bool is_single = x.env().facts().proves(sym::at_most(selection.shape[axes[i]], 1));
    selection.steps[axes[i]] = is_single ? 1 : step;
  }
  return selection.of(x.input(0));
}

Shape part_sizes(const Expansion& x, const Expr& whole) {
  if (x.has(1)) return x.contents(1);
  const int count = x.output_count();
  if (!x.has_attribute("num_outputs")) return Shape(count, sym::floor_div(whole, count));
  if (x.integer("num_outputs") != count) x.invalid("does not have num_outputs outputs");
  Shape sizes(count, sym::ceil_div(whole, count));
  sizes.back() = whole - (sizes.front() * (count - 1));
  return sizes;
}

std::vector<Handle> split(Expansion& x) {
  const int axis = x.axis(x.integer("axis"), x.rank(0));
  const Expr whole = x.shape(0)[axis];
  const Shape sizes = part_sizes(x, whole);
  if (count_of(sizes) != x.output_count()) x.invalid("needs a size for each output");
  Expr total;
  for (const Expr& size : sizes) {
    x.env().require(sym::at_least(size, 0), "no negative size");
    total = total + size;
  }
  x.env().require(sym::equal(whole, total), "parts that add up to its input");

  Selection selection(x.shape(0));
  return map_to_vector(sizes, [&](const Expr& size) {
    selection.shape[axis] = size;
    const Handle part = selection.of(x.input(0));
    selection.starts[axis] = selection.starts[axis] + size;
    return part;
  });
}

}  // namespace

void add_slices(Registry& registry) {
  registry.add(stride());
  registry.add(OpDef("Slice", "data[starts:ends:steps] on the given axes.")
                   .input("data")
                   .input("starts", kIndexTypes)
                   .input("ends", kIndexTypes)
                   .optional_input("axes", kIndexTypes)
                   .optional_input("steps", kIndexTypes)
                   .output("output")
                   .decompose(slice));
  registry.add(OpDef("Split", "Cuts the input along an axis, by default into equal parts.")
                   .input("input")
                   .optional_input("split", kInt64Type)
                   .output("outputs", Arity::kVariadic)
                   .attribute("axis", 0)
                   .optional_attribute<int64_t>("num_outputs")
                   .decompose_all(split));
}

}  // namespace frit::ops
