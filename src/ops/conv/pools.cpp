// Maxima, averages and norms over sliding windows, and over whole channels.
#include <cfloat>

#include "ops/conv/window.h"

namespace frit::ops {
namespace {

Window stated_window(const graph::Call& call) {
  if (!call.has_attribute("kernel_shape")) call.invalid("lacks its attribute 'kernel_shape'");
  return read_window(call, graph::to_shape(call.attribute<Integers>("kernel_shape")));
}

std::string pool_detail(const graph::Call& call) { return kernel_text(stated_window(call).kernel); }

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
        return e.reduce_window(combine, window.kernel, [&](const Index& tap) {
          return e.load(0, window.source_index(e.index(), tap));
        });
      });
}

// An input that lacks less than a stride to fill one window still gets that window. ONNX Runtime's
// division rounds towards zero there, and published models depend on that rounding.
Expr shortfall(const Expansion& x, const Expr& size, const Expr& needed, int64_t stride) {
  if (stride == 1 || x.env().facts().proves(sym::at_most(needed, 1))) return 0;
  if (x.env().guard(sym::at_least(size, needed)) == true) return 0;
  x.env().require(sym::at_least(size, 1), "an input that is not empty");
  return sym::clamp(needed - size, 0, stride - 1);
}

// The elements that are added after the padding. For ceil_mode they are enough for one more window,
// if that window would start inside the input or inside the padding before the input.
Shape overhang(const Expansion& x, const Window& window, const Padding& padding) {
  Shape extra(x.rank(0));
  for (int axis = 2; axis < x.rank(0); ++axis) {
    const int64_t stride = window.strides[axis - 2];
    const Expr starts_end = padding.before[axis] + x.shape(0)[axis];
    const Expr room = starts_end + padding.after[axis] - window.span(axis - 2);
    if (!x.flag("ceil_mode")) {
      if (x.attribute<std::string>("auto_pad").starts_with("SAME")) continue;
      extra[axis] = shortfall(x, x.shape(0)[axis], x.shape(0)[axis] - room, stride);
      continue;
    }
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

// Converts a row-major position in `sizes`, whose last axis is fastest, to a column-major position,
// whose first axis is fastest.
loop::Value column_major(loop::Value position, std::span<const Expr> sizes) {
  loop::Value result = position.like(0);
  for (int axis = count_of(sizes) - 1; axis >= 0; --axis) {
    const loop::Value size = position.builder->index(sizes[axis]);
    const loop::Value rest = position / size;
    const loop::Value coordinate = position - (rest * size);
    result = (result * size) + coordinate;
    position = rest;
  }
  return result;
}

// A window's elements come in the order of their offsets, so the first maximum is the maximum with
// the least offset.
loop::Value maximum_position(Element& e) {
  const Window window = stated_window(e);
  const Shape shape = e.shape(0);
  const std::span<const Expr> space = std::span(shape).subspan(2);
  const Expr plane_size = sym::product(space);
  const loop::Value first = e.reduce(Op::kMin, window.kernel, [&](const Index& tap) {
    loop::Builder& builder = e.builder();
    loop::Value inside = builder.literal(Scalar::from_integer(DType::kBool, 1));
    Index source = window.source_index(e.index(), tap);
    Expr offset;
    for (int axis = 2; axis < e.rank(0); ++axis) {
      source[axis] = source[axis] - e.attribute<Shape>("before")[axis];
      inside = inside & builder.test(sym::at_least(source[axis], 0));
      inside = inside & builder.test(sym::less(source[axis], shape[axis]));
      offset = (offset * shape[axis]) + source[axis];
    }
    const loop::Value element = e.load(0, source, inside);
    const loop::Value is_greatest = equal(element, e.load(1, e.index()));
    const loop::Value is_nan = !equal(element, element);
    const loop::Value here = builder.index(offset);
    const loop::Value nowhere = builder.index(plane_size);
    return select(inside & (is_greatest | is_nan), here, nowhere);
  });
  const loop::Value is_found = first < e.builder().index(plane_size);
  const loop::Value in_plane = e.flag("storage_order") ? column_major(first, space) : first;
  const Expr plane = (e.index()[0] * shape[1]) + e.index()[1];
  const loop::Value position = e.builder().index(plane * plane_size) + in_plane;
  return select(is_found, position, position.like(-1));
}

OpDef maximum_position_primitive() {
  return OpDef("frit.WindowArgMax", "Where in X, which is not padded, each window's greatest is.")
      .input("X")
      .input("maxima")
      .output("Indices")
      .required_attribute<Integers>("kernel_shape")
      .required_attribute<Integers>("strides")
      .required_attribute<Integers>("dilations")
      .required_attribute<Shape>("before")
      .required_attribute<int64_t>("storage_order")
      .trait(Trait::kKeepsAxes)
      .shape([](Inference& call) { return Type{DType::kInt64, call.shape(1)}; })
      .lower(maximum_position);
}

std::vector<Handle> max_pool(Expansion& x) {
  const Handle lowest = x.builder().scalar(Scalar::lowest(x.dtype(0)));
  const Handle maxima = pool(x, "frit.WindowMax", x.input(0), lowest, lowest);
  if (!x.wants_output(1)) return {maxima};
  const Window window = stated_window(x);
  return {maxima, call("frit.WindowArgMax", {x.input(0), maxima},
                       {{"kernel_shape", x.attribute<Integers>("kernel_shape")},
                        {"strides", window.strides},
                        {"dilations", window.dilations},
                        {"before", read_padding(x, window).before},
                        {"storage_order", x.integer("storage_order")}})};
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

// `sum` adds up the powers that belong to each result.
Handle norm(const Expansion& x, Handle input, const std::function<Handle(Handle)>& sum) {
  const int64_t p = x.integer("p");
  if (p < 1) x.invalid("needs a p of at least 1");
  if (p == 1) return sum(call("Abs", {widen(input)}));
  // The powers of numbers soon leave float32's range, although their norm is within it.
  const Handle magnitude = call("Abs", {cast(input, DType::kFloat64)});
  if (p == 2) return call("Sqrt", {sum(magnitude * magnitude)});
  const auto power = static_cast<double>(p);
  const Handle total = sum(call("Pow", {magnitude, magnitude.like(power)}));
  return call("Pow", {total, total.like(1 / power)});
}

Handle norm_pool(Expansion& x) {
  const auto sum = [&](Handle powers) {
    return pool(x, "frit.WindowSum", powers, powers.like(0), powers.like(0));
  };
  return cast(norm(x, x.input(0), sum), x.dtype(0));
}

Handle whole_channels(Handle x, std::string_view how) {
  return reduce(x, how, axis_range(2, x.rank()));
}

// In units of a channel's greatest magnitude, no power overflows and the greatest power does not
// vanish.
Handle global_norm_pool(Expansion& x) {
  const Handle input = cast(x.input(0), DType::kFloat64);
  const Handle greatest = whole_channels(call("Abs", {input}), "max");
  const Handle unit = call("Clip", {greatest, input.like(DBL_MIN), input.like(DBL_MAX)});
  const auto sum = [](Handle powers) { return whole_channels(powers, "sum"); };
  return cast(norm(x, input / unit, sum) * unit, x.dtype(0));
}

OpDef global_pool(std::string name, std::string summary) {
  return OpDef(std::move(name), std::move(summary))
      .check(check_channels_first)
      .input("X")
      .output("Y")
      .dtypes(kFloatTypes);
}

}  // namespace

void add_pools(Registry& registry) {
  registry.add(pool_primitive("frit.WindowMax", "The greatest in each window.", Op::kMax));
  registry.add(pool_primitive("frit.WindowSum", "The sum of each window.", Op::kAdd));
  registry.add(maximum_position_primitive());
  registry.add(with_window_attributes(OpDef("MaxPool", "The greatest in each window."))
                   .input("X")
                   .output("Y")
                   .output("Indices", Arity::kOptional)
                   .dtypes(kFloatTypes | DTypeSet{DType::kInt8, DType::kUInt8})
                   .attribute("ceil_mode", 0)
                   .attribute("storage_order", 0)
                   .detail(pool_detail)
                   .decompose_all(max_pool));
  registry.add(with_window_attributes(OpDef("AveragePool", "The mean of each window."))
                   .input("X")
                   .output("Y")
                   .dtypes(kFloatTypes)
                   .attribute("ceil_mode", 0)
                   .attribute("count_include_pad", 0)
                   .detail(pool_detail)
                   .decompose(average_pool));
  registry.add(with_window_attributes(OpDef("LpPool", "The p-norm of each window."))
                   .input("X")
                   .output("Y")
                   .dtypes(kFloatTypes)
                   .attribute("ceil_mode", 0)
                   .attribute("p", 2)
                   .detail(pool_detail)
                   .decompose(norm_pool));
  registry.add(
      global_pool("GlobalAveragePool", "The mean of each channel.").decompose([](Expansion& x) {
        return whole_channels(x.input(0), "mean");
      }));
  registry.add(
      global_pool("GlobalMaxPool", "The greatest in each channel.").decompose([](Expansion& x) {
        return whole_channels(x.input(0), "max");
      }));
  registry.add(global_pool("GlobalLpPool", "The p-norm of each channel.")
                   .attribute("p", 2)
                   .decompose(global_norm_pool));
}

}  // namespace frit::ops
