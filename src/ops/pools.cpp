// Maxima and averages over sliding windows.
#include "ops/window.h"

namespace frit::ops {
namespace {

Window stated_window(const graph::Call& call) {
  if (!call.has_attribute("kernel_shape")) call.invalid("lacks its attribute 'kernel_shape'");
  return read_window(call, graph::to_shape(call.attribute<Integers>("kernel_shape")));
}

OpDef pool_primitive(std::string name, std::string summary, Op combine) {
  return OpDef(std::move(name), std::move(summary))
      .input("X")
      .output("Y")
      .required_attribute<Integers>("kernel_shape")
      .required_attribute<Integers>("strides")
      .required_attribute<Integers>("dilations")
      .trait(Trait::kKeepsAxes)
      .shape([](Inference& call) {
        return Type{call.dtype(0), stated_window(call).result_shape(call, call.shape(0))};
      })
      .lower([combine](Element& e) {
        const Window window = stated_window(e);
        return e.reduce(combine, window.kernel, [&](const Index& tap) {
          return e.load(0, window.source_index(e.index(), tap));
        });
      });
}

// What ceil_mode adds after the padding: enough for one more window, if that would start inside
// the input or the padding before it.
Shape overhang(const Expansion& x, const Window& window, const Padding& padding) {
  Shape extra(x.rank(0));
  if (!x.flag("ceil_mode")) return extra;
  for (int axis = 2; axis < x.rank(0); ++axis) {
    const int64_t stride = window.strides[axis - 2];
    const Expr starts_end = padding.before[axis] + x.shape(0)[axis];
    const Expr room = starts_end + padding.after[axis] - window.span(axis - 2);
    const Expr steps =
        sym::min(sym::ceil_div(room, stride), sym::floor_div(starts_end - 1, stride));
    extra[axis] = (steps * stride) - room;
  }
  return extra;
}

// Pools `input` with `fill` in the padding and `beyond` in the overhang.
Handle pool(const Expansion& x, std::string_view primitive, Handle input, Handle fill,
            Handle beyond) {
  const Window window = stated_window(x);
  const Padding padding = read_padding(x, window);
  Handle padded = pad(input, fill, padding.before, padding.after);
  padded = pad(padded, beyond, Shape(x.rank(0)), overhang(x, window, padding));
  return call(primitive, {padded},
              {{"kernel_shape", x.attribute<Integers>("kernel_shape")},
               {"strides", window.strides},
               {"dilations", window.dilations}});
}

Handle max_pool(Expansion& x) {
  if (x.wants_output(1)) x.unsupported("gives the indices of its maxima");
  const Handle lowest = x.builder().scalar(Scalar::lowest(x.dtype(0)));
  return pool(x, "frit.WindowMax", x.input(0), lowest, lowest);
}

Handle average_pool(Expansion& x) {
  const Handle input = widen(x.input(0));
  const Handle zero = input.like(0);
  const Handle one = input.like(1);
  const Handle sums = pool(x, "frit.WindowSum", input, zero, zero);
  // Pooling a plane of ones counts the elements of each window.
  Shape plane = x.shape(0);
  plane[0] = plane[1] = 1;
  const Handle counted = x.flag("count_include_pad") ? one : zero;
  return cast(sums / pool(x, "frit.WindowSum", expand(one, plane), counted, zero), x.dtype(0));
}

}  // namespace

void add_pools(Registry& registry) {
  registry.add(pool_primitive("frit.WindowMax", "The greatest in each window.", Op::kMax));
  registry.add(pool_primitive("frit.WindowSum", "The sum of each window.", Op::kAdd));
  registry.add(with_window_attributes(OpDef("MaxPool", "The greatest in each window."))
                   .input("X")
                   .output("Y")
                   .output("Indices", Arity::kOptional)
                   .dtypes(kFloatTypes | DTypeSet{DType::kInt8, DType::kUInt8})
                   .attribute("ceil_mode", 0)
                   .attribute("storage_order", 0)
                   .decompose(max_pool));
  registry.add(with_window_attributes(OpDef("AveragePool", "The mean of each window."))
                   .input("X")
                   .output("Y")
                   .dtypes(kFloatTypes)
                   .attribute("ceil_mode", 0)
                   .attribute("count_include_pad", 0)
                   .decompose(average_pool));
  registry.add(OpDef("GlobalAveragePool", "The mean of each channel.")
                   .check(check_channels_first)
                   .input("X")
                   .output("Y")
                   .dtypes(kFloatTypes)
                   .decompose([](Expansion& x) {
                     return reduce(x.input(0), "mean", axis_range(2, x.rank(0)));
                   }));
}

}  // namespace frit::ops
