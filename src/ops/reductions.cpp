// Sums, products, means and extremes over axes.
#include <algorithm>

#include "ops/common.h"
#include "ops/histc.h"

namespace frit::ops {
namespace {

loop::Value reduced_element(Element& e) {
  const auto& how = e.attribute<std::string>("how");
  // In memory's order, so that the innermost loop is the contiguous one.
  std::vector<int> axes = e.value(0).axis_order();
  std::erase_if(axes, [&](int axis) { return !contains(e.attribute<Integers>("axes"), axis); });
  const Shape extents = map_to_vector(axes, [&](int axis) { return e.shape(0)[axis]; });

  Op combine = Op::kAdd;
  if (how == "prod") combine = Op::kMul;
  if (how == "max") combine = Op::kMax;
  if (how == "min") combine = Op::kMin;
  const loop::Value total = e.reduce(combine, extents, [&](const Index& position) {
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

OpDef reduction(std::string name, std::string summary, std::string_view how, DTypeSet dtypes) {
  return OpDef(std::move(name), std::move(summary))
      .input("data")
      .optional_input("axes", kInt64Type)
      .giving_sizes()
      .output("reduced")
      .dtypes(dtypes)
      .attribute("keepdims", 1)
      .attribute("noop_with_empty_axes", 0)
      .decompose([how](Expansion& x) {
        Integers axes;
        for (const int64_t axis : x.has(1) ? x.integers(1) : Integers{}) {
          append_unique<int64_t>(axes, x.axis(axis, x.rank(0)));
        }
        if (axes.empty() && !x.flag("noop_with_empty_axes")) axes = axis_range(0, x.rank(0));
        return apply_keepdims(x, reduce(x.input(0), how, axes), axes);
      });
}

// Two plain reductions, which fuse: the extreme, and then the first or last position that holds it.
// NaN counts as the extreme, as in NumPy.
Handle position_of_extreme(const Expansion& x, std::string_view how) {
  const int axis = x.axis(x.integer("axis"), x.rank(0));
  const Expr size = x.shape(0)[axis];
  x.env().require(sym::at_least(size, 1), "at least one element on its axis");
  // A 16-bit extreme might be rounded where it is stored, and then equal no element.
  const Handle data = widen(x.input(0));
  Handle is_extreme = call("Equal", {data, reduce(data, how, {axis})});
  if (is_float(data.dtype())) is_extreme = call("Or", {is_extreme, call("IsNaN", {data})});

  const Handle positions = iota(x.builder(), size, x.rank(0) - axis - 1);
  const bool wants_last = x.flag("select_last_index");
  const Handle never = positions.like(wants_last ? 0 : sym::kMaxSize);
  const Handle candidates = call("Where", {is_extreme, positions, never});
  return apply_keepdims(x, reduce(candidates, wants_last ? "max" : "min", {axis}), {axis});
}

OpDef search(std::string name, std::string summary, std::string_view how) {
  return OpDef(std::move(name), std::move(summary))
      .input("data")
      .output("reduced")
      .dtypes(kNumericTypes)
      .attribute("axis", 0)
      .attribute("keepdims", 1)
      .attribute("select_last_index", 0)
      .decompose([how](Expansion& x) { return position_of_extreme(x, how); });
}

}  // namespace

void add_reductions(Registry& registry) {
  const DTypeSet wide = kFloatTypes | kIndexTypes | DTypeSet{DType::kUInt32, DType::kUInt64};
  registry.add(reduce_primitive());
  registry.add(reduction("ReduceSum", "The sum over the given axes, or all.", "sum", wide));
  registry.add(reduction("ReduceProd", "The product over the given axes, or all.", "prod", wide));
  registry.add(reduction("ReduceMean", "The mean over the given axes, or all.", "mean", wide));
  registry.add(
      reduction("ReduceMax", "The greatest over the given axes, or all.", "max", kAllTypes));
  registry.add(reduction("ReduceMin", "The least over the given axes, or all.", "min", kAllTypes));
  registry.add(search("ArgMax", "Where on an axis the greatest element is.", "max"));
  registry.add(search("ArgMin", "Where on an axis the least element is.", "min"));
  add_histc(registry);
}

}  // namespace frit::ops
