// Sums, products, means, norms and extremes over axes.
#include <algorithm>

#include "ops/reduce/moments.h"
#include "ops/reduce/parts.h"

namespace frit::ops {
namespace {

loop::Value reduced_element(Element& e) {
  const auto& how = e.attribute<std::string>("how");
  // The axes are taken in memory's order, so that the innermost loop is contiguous.
  std::vector<int> axes = e.value(0).axis_order();
  std::erase_if(axes, [&](int axis) { return !contains(e.attribute<Integers>("axes"), axis); });
  const Shape extents = map_to_vector(axes, [&](int axis) { return e.shape(0)[axis]; });

  const loop::Value total = e.reduce(combination_of(how), extents, [&](const Index& position) {
    Index source = e.index();
    for (int i = 0; i < count_of(axes); ++i) source[axes[i]] = position[i];
    return e.load(0, source);
  });
  if (how != "mean") return total;
  return total / cast(e.builder().index(sym::product(extents)), total.type());
}

OpDef reduce_primitive() {
  return OpDef("frit.Reduce", "The sum, prod, mean, max or min over axes, which stay with size 1.")
      .input("data")
      .output("reduced")
      .required_attribute<std::string>("how")
      .required_attribute<Integers>("axes")
      .trait(Trait::kKeepsAxes)
      .shape([](Inference& call) {
        Shape shape = call.shape(0);
        for (const int64_t axis : call.attribute<Integers>("axes")) shape[axis] = 1;
        return Type{call.dtype(0), shape};
      })
      .lower(reduced_element);
}

Handle apply_keepdims(const Expansion& x, Handle reduced, const Integers& axes) {
  if (x.flag("keepdims")) return reduced;
  Shape kept;
  for (int axis = 0; axis < x.rank(0); ++axis) {
    if (!contains(axes, axis)) kept.push_back(x.shape(0)[axis]);
  }
  return reshape(reduced, kept);
}

// Reduces data over the axes, which stay with size 1. With no axes, the steps around the reduction
// still apply.
using Reducer = std::function<Handle(Handle data, const Integers& axes)>;

Reducer plain(std::string_view how) {
  return [how](Handle data, const Integers& axes) { return reduce(data, how, axes); };
}

Handle as_real(Handle x) { return is_float(x.dtype()) ? widen(x) : cast(x, DType::kFloat64); }

// Divides the sum of the high halves, and then what is left of the whole sum, as in long division.
// Div truncates, so the remainder's sign may differ from the quotient's, and the quotient is then
// one too far from zero.
Handle mean_of_longs(Handle data, const Integers& axes) {
  const Shape shape = data.shape();
  const Shape extents = map_to_vector(axes, [&](int64_t axis) { return shape[axis]; });
  const Handle count = size_value(*data.builder, sym::max(sym::product(extents), 1), data.dtype());
  const Handle base = data.like(0x1p32);
  const Handle high_mean = reduce(data / base, "sum", axes) / count;
  // The plain sum may wrap, but this difference fits, for up to 2^30 elements.
  const Handle rest = reduce(data, "sum", axes) - (high_mean * base * count);
  const Handle low_mean = rest / count;
  const Handle quotient = (high_mean * base) + low_mean;
  const Handle direction = call("Sign", {rest - (low_mean * count)});
  const Handle overshoots = call("Less", {direction * call("Sign", {quotient}), data.like(0)});
  return where(overshoots, quotient + direction, quotient);
}

// A sum of integers may leave the range of their dtype, although their mean cannot.
Handle mean(Handle data, const Integers& axes) {
  if (is_float(data.dtype())) return reduce(data, "mean", axes);
  if (dtype_size(data.dtype()) == 8) return mean_of_longs(data, axes);
  return reduce(cast(data, DType::kInt64), "mean", axes);
}

Handle sum_of_magnitudes(Handle data, const Integers& axes) {
  return reduce(call("Abs", {data}), "sum", axes);
}

Handle sum_of_squares(Handle data, const Integers& axes) {
  const Handle wide = widen(data);
  return reduce(wide * wide, "sum", axes);
}

Handle euclidean_norm(Handle data, const Integers& axes) {
  const auto [scaled, factor] = squarable(data, axes);
  return call("Sqrt", {sum_of_squares(scaled, axes)}) / factor;
}

Handle log_of_sum(Handle data, const Integers& axes) {
  return call("Log", {reduce(as_real(data), "sum", axes)});
}

// Taking the greatest element out keeps the exponentials in range. An infinite greatest element
// would cancel to NaN, so it is left in, which gives the right answer.
Handle log_of_sum_of_exponentials(Handle data, const Integers& axes) {
  if (axes.empty()) return data;
  const Handle real = as_real(data);
  const Handle greatest = reduce(real, "max", axes);
  const Handle shift = where(call("IsInf", {greatest}), real.like(0), greatest);
  return log_of_sum(call("Exp", {real - shift}), axes) + shift;
}

OpDef reduction(std::string name, std::string summary, const Reducer& reducer, DTypeSet dtypes) {
  return OpDef(std::move(name), std::move(summary))
      .input("data")
      .optional_input("axes", kInt64Type)
      .giving_sizes()
      .output("reduced")
      .dtypes(dtypes)
      .attribute("keepdims", 1)
      .attribute("noop_with_empty_axes", 0)
      .decompose([reducer](Expansion& x) {
        Integers axes;
        for (const int64_t axis : x.has(1) ? x.integers(1) : Integers{}) {
          append_unique<int64_t>(axes, x.axis(axis, x.rank(0)));
        }
        if (axes.empty() && !x.flag("noop_with_empty_axes")) axes = axis_range(0, x.rank(0));
        return apply_keepdims(x, cast(reducer(x.input(0), axes), x.dtype(0)), axes);
      });
}

enum class Tie : uint8_t { kFirst, kLast };

// Two plain reductions, which fuse: the extreme, and then the first or last position that holds it.
// NaN counts as the extreme, as in NumPy.
Handle position_of_extreme(Handle given, int axis, std::string_view how, Tie tie) {
  // A 16-bit extreme might be rounded where it is stored, and then equal no element.
  const Handle data = widen(given);
  Handle is_extreme = call("Equal", {data, reduce(data, how, {axis})});
  if (is_float(data.dtype())) is_extreme = call("Or", {is_extreme, call("IsNaN", {data})});

  const Handle positions = iota(*data.builder, data.shape()[axis], data.rank() - axis - 1);
  const bool wants_last = tie == Tie::kLast;
  const Handle never = positions.like(wants_last ? 0 : sym::kMaxSize);
  return reduce(where(is_extreme, positions, never), wants_last ? "max" : "min", {axis});
}

OpDef search(std::string name, std::string summary, std::string_view how) {
  return OpDef(std::move(name), std::move(summary))
      .input("data")
      .output("reduced")
      .dtypes(kNumericTypes)
      .attribute("axis", 0)
      .attribute("keepdims", 1)
      .attribute("select_last_index", 0)
      .decompose([how](Expansion& x) {
        const int axis = x.axis(x.integer("axis"), x.rank(0));
        x.env().require(sym::at_least(x.shape(0)[axis], 1), "at least one element on its axis");
        const Tie tie = x.flag("select_last_index") ? Tie::kLast : Tie::kFirst;
        return apply_keepdims(x, position_of_extreme(x.input(0), axis, how, tie), {axis});
      });
}

Handle mark_greatest(Handle data, int axis) {
  const Handle greatest = position_of_extreme(data, axis, "max", Tie::kFirst);
  const Handle positions = iota(*data.builder, data.shape()[axis], data.rank() - axis - 1);
  return cast(call("Equal", {positions, greatest}), data.dtype());
}

OpDef hardmax() {
  return OpDef("Hardmax", "1 at the first greatest element along an axis, and 0 elsewhere.")
      .input("input")
      .output("output")
      .dtypes(kFloatTypes)
      .attribute("axis", -1)
      .decompose([](Expansion& x) {
        return mark_greatest(x.input(0), x.axis(x.integer("axis"), x.rank(0)));
      });
}

OpDef trailing_hardmax() {
  return OpDef("frit.TrailingHardmax", "Hardmax over all the axes from one on.")
      .input("input")
      .output("output")
      .dtypes(kFloatTypes)
      .attribute("axis", 1)
      .decompose([](Expansion& x) {
        const int axis = x.axis(x.integer("axis"), x.rank(0));
        const Shape shape = x.shape(0);
        Shape rows(shape.begin(), shape.begin() + axis);
        rows.push_back(sym::product(std::span(shape).subspan(axis)));
        return reshape(mark_greatest(reshape(x.input(0), rows), axis), shape);
      });
}

}  // namespace

void add_reductions(Registry& registry) {
  const DTypeSet wide = kFloatTypes | kIndexTypes | DTypeSet{DType::kUInt32, DType::kUInt64};
  registry.add(reduce_primitive());
  registry.add(reduction("ReduceSum", "The sum over the given axes, or all.", plain("sum"), wide));
  registry.add(
      reduction("ReduceProd", "The product over the given axes, or all.", plain("prod"), wide));
  registry.add(reduction("ReduceMean", "The mean over the given axes, or all.", mean, wide));
  registry.add(
      reduction("ReduceMax", "The greatest over the given axes, or all.", plain("max"), kAllTypes));
  registry.add(
      reduction("ReduceMin", "The least over the given axes, or all.", plain("min"), kAllTypes));
  registry.add(reduction("ReduceL1", "The sum of magnitudes over the given axes, or all.",
                         sum_of_magnitudes, wide));
  registry.add(reduction("ReduceL2", "The Euclidean norm over the given axes, or all.",
                         euclidean_norm, wide));
  registry.add(reduction("ReduceSumSquare", "The sum of squares over the given axes, or all.",
                         sum_of_squares, wide));
  registry.add(
      reduction("ReduceLogSum", "log(sum(data)) over the given axes, or all.", log_of_sum, wide));
  registry.add(reduction("ReduceLogSumExp", "log(sum(exp(data))) over the given axes, or all.",
                         log_of_sum_of_exponentials, wide));
  registry.add(search("ArgMax", "Where on an axis the greatest element is.", "max"));
  registry.add(search("ArgMin", "Where on an axis the least element is.", "min"));
  registry.add(hardmax());
  registry.add(trailing_hardmax());
}

}  // namespace frit::ops
