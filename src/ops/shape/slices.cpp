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
  Shape steps;
  Shape shape;
};

OpDef stride() {
  return OpDef("frit.Stride", "Evenly spaced elements, all of which exist.")
      .input("data")
      .output("output")
      .dtypes(kAnyType)
      .required_attribute<Shape>("starts")
      .required_attribute<Shape>("steps")
      .required_attribute<Shape>("shape")
      .trait(Trait::kView)
      .trait(Trait::kKeepsAxes)
      .shape(shaped_by_attribute)
      .lower([](Element& e) {
        Index source = e.attribute<Shape>("starts");
        for (int axis = 0; axis < e.rank(0); ++axis) {
          source[axis] = source[axis] + (e.index()[axis] * e.attribute<Shape>("steps")[axis]);
        }
        return e.load(0, source);
      });
}

// A negative position counts from the end.
Expr from_front(const Expansion& x, const Expr& position, const Expr& size) {
  // The negative of a size is unlikely to be 0. Any other position is likely to count from the
  // front.
  const Expr is_negative = x.env().facts().proves(sym::at_most(position, 0))
                               ? x.env().indicator(sym::less(position, 0))
                               : 1 - x.env().indicator(sym::at_least(position, 0));
  const Expr result = position + (is_negative * size);
  // Whichever way a slice goes, a position before -1 acts as -1, and a position past the size acts
  // as the size.
  return is_negative.constant() ? result : x.env().abbreviate(sym::clamp(result, -1, size) + 1) - 1;
}

void select_on_axis(const Expansion& x, Selection& selection, int axis, const Expr& given_start,
                    const Expr& given_end, const Expr& step) {
  sym::ShapeEnv& env = x.env();
  env.require(sym::not_equal(step, 0), "a step other than 0");
  const Expr size = selection.shape[axis];
  const Expr first = sym::max(from_front(x, given_start, size), 0);
  const Expr end = from_front(x, given_end, size);
  const Expr is_forward = env.indicator(sym::at_least(step, 1));
  const auto either = [&](const Expr& forward, const Expr& backward) {
    return (is_forward * forward) + ((1 - is_forward) * backward);
  };
  // Each end is clamped only on the side where clamping matters: on the other side, the result is
  // empty.
  Expr start = either(first, sym::min(first, size - 1));
  const Expr span =
      either(sym::min(end, size) - first, sym::min(first, size - 1) - sym::max(end, -1));
  const Expr stride = step.constant() ? either(step, -step) : sym::max(sym::max(step, -step), 1);
  Expr length = sym::ceil_div(sym::max(span, 0), stride);
  if (!step.constant()) {
    start = env.abbreviate(sym::max(start, 0));
    length = env.abbreviate(length);
  }
  selection.starts[axis] = start;
  selection.shape[axis] = length;
  // A step that is never taken may be too large to multiply by a stride.
  selection.steps[axis] = env.facts().proves(sym::at_most(length, 1)) ? 1 : step;
}

Handle slice_by_operands(Expansion& x) {
  const Shape starts = x.positions(1);
  const Shape ends = x.positions(2);
  const std::vector<int> axes =
      x.axes(x.has(3) ? x.integers(3) : axis_range(0, count_of(starts)), x.rank(0));
  const Shape steps = x.has(4) ? x.positions(4) : Shape(starts.size(), 1);
  if (ends.size() != starts.size() || axes.size() != starts.size() ||
      steps.size() != starts.size()) {
    x.invalid("needs as many starts, ends, axes and steps");
  }
  Selection selection(x.shape(0));
  for (int i = 0; i < count_of(axes); ++i) {
    select_on_axis(x, selection, axes[i], starts[i], ends[i], steps[i]);
  }
  return selection.of(x.input(0));
}

Shape part_sizes(const Expansion& x, const Expr& whole) {
  if (x.has(1)) return x.sizes(1);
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
                   .trait(Trait::kRearranges)
                   .input("data")
                   .input("starts", kIndexTypes)
                   .giving_sizes()
                   .input("ends", kIndexTypes)
                   .giving_sizes()
                   .optional_input("axes", kIndexTypes)
                   .giving_sizes()
                   .optional_input("steps", kIndexTypes)
                   .giving_sizes()
                   .output("output")
                   .dtypes(kAnyType)
                   .decompose(slice_by_operands));
  registry.add(OpDef("Split", "Cuts the input along an axis, by default into equal parts.")
                   .input("input")
                   .optional_input("split", kInt64Type)
                   .giving_sizes()
                   .output("outputs", Arity::kVariadic)
                   .dtypes(kAnyType)
                   .attribute("axis", 0)
                   .optional_attribute<int64_t>("num_outputs")
                   .decompose_all(split));
}

}  // namespace frit::ops
