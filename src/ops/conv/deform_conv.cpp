// Deformable convolution: each tap of each window is sampled where its offset puts it, and the
// taps make one more axis of space, which an ordinary convolution covers whole.
#include "ops/conv/window.h"

namespace frit::ops {
namespace {

constexpr int kOffset = 2;
constexpr int kDeformBias = 3;
constexpr int kMask = 4;

// `first` followed by the entries of `rest` from `from` on.
Shape joined(Shape first, const Shape& rest, int from) {
  first.insert(first.end(), rest.begin() + from, rest.end());
  return first;
}

// On one spatial axis, the position of each tap of each window before the offset moves the tap:
// [taps, windows...].
Handle regular_positions(const Expansion& x, const Window& window, const Shape& windows,
                         const Expr& before, int axis) {
  graph::Builder& builder = x.builder();
  const int count = count_of(window.kernel);
  const int trailing = count - 1 - axis;
  const Handle taps = expand(iota(builder, window.kernel[axis], trailing), window.kernel);
  const Handle listed = reshape(taps, joined({sym::product(window.kernel)}, Shape(count, 1), 0));
  const Handle starts =
      iota(builder, windows[axis + 2], trailing) * size_value(builder, window.strides[axis]);
  return (listed * size_value(builder, window.dilations[axis])) + starts -
         size_value(builder, before);
}

// The result is [batch, channels, taps, windows...].
Handle sample_taps(const Expansion& x, const Window& window) {
  const Shape image = x.shape(0);
  const Padding padding = read_padding(x, window);
  Shape padded = image;
  for (int axis = 2; axis < x.rank(0); ++axis) {
    padded[axis] = padded[axis] + padding.before[axis] + padding.after[axis];
  }
  const Shape windows = window.result_shape(x, padded);
  const int count = count_of(window.kernel);
  const int64_t groups = x.integer("offset_group");
  const Expr taps = sym::product(window.kernel);
  require_shape(x, kOffset, joined({image[0], taps * groups * count}, windows, 2));

  // Each group of channels has points of its own, as an image of the batch does.
  const Expr images = image[0] * groups;
  const Handle offsets =
      reshape(widen(x.input(kOffset)), joined({images, taps, count}, windows, 2));
  std::vector<Handle> operands{
      reshape(widen(x.input(0)), joined({images, sym::floor_div(image[1], groups)}, image, 2))};
  for (int axis = 0; axis < count; ++axis) {
    const Handle regular = regular_positions(x, window, windows, padding.before[axis + 2], axis);
    const Handle moved = reshape(slice(offsets, 2, axis, 1), joined({images, taps}, windows, 2));
    operands.push_back(moved + cast(regular, moved.dtype()));
  }
  // With the channels innermost, as the convolution wants them, all the channels share one point's
  // arithmetic.
  Integers order = axis_range(0, count + 2);
  order.insert(order.begin() + 1, count + 2);
  Handle samples = transpose(call("frit.Sample", operands, {{"channel_axis", order[1]}}), order);
  if (x.has(kMask)) {
    require_shape(x, kMask, joined({image[0], taps * groups}, windows, 2));
    samples = samples * reshape(widen(x.input(kMask)), joined({images, 1, taps}, windows, 2));
  }
  return reshape(samples, joined({image[0], image[1], taps}, windows, 2));
}

Handle deform_conv(Expansion& x) {
  const Window window = filter_window(x, x.shape(1));
  require_kernel_shape(x, window);
  const int64_t groups = x.integer("group");
  if (groups < 1 || x.integer("offset_group") < 1) x.invalid("needs at least one group");
  const Shape filter = x.shape(1);
  x.env().require(sym::equal(x.shape(0)[1], filter[1] * groups),
                  "as many input channels as its filter has");
  x.env().require(sym::equal(sym::mod(x.shape(0)[1], x.integer("offset_group")), 0),
                  "input channels that divide into its offset groups");
  const Shape flat = joined({filter[0], filter[1], sym::product(window.kernel)},
                            Shape(window.kernel.size(), 1), 0);
  // The samples go back to the filter's dtype, since widening a filter would cost every call.
  const Handle samples = cast(sample_taps(x, window), x.dtype(0));
  const Handle sums = call("Conv", {samples, reshape(x.input(1), flat)}, {{"group", groups}});
  const Handle result = reshape(sums, joined({x.shape(0)[0], filter[0]}, sums.shape(), 3));
  return x.has(kDeformBias) ? result + per_channel(x, kDeformBias, result) : result;
}

}  // namespace

void add_deform_conv(Registry& registry) {
  registry.add(
      OpDef("DeformConv", "Convolution whose taps are moved by offsets, and may be masked.")
          .check(check_channels_first)
          .input("X")
          .input("W")
          .as_factor()
          .input("offset")
          .optional_input("B")
          .optional_input("mask")
          .output("Y")
          .dtypes(kFloatTypes)
          .optional_attribute<Integers>("kernel_shape")
          .optional_attribute<Integers>("strides")
          .optional_attribute<Integers>("dilations")
          .optional_attribute<Integers>("pads")
          .attribute("group", 1)
          .attribute("offset_group", 1)
          .decompose(deform_conv));
}

}  // namespace frit::ops
