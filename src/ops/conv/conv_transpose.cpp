// Transposed convolution, with no inserted zeros. An ordinary convolution computes a block of the
// result at each position of the input, as channels, and the blocks are then laid a stride apart.
//
// Where a kernel is a whole number of strides, as most are, the convolution sums the taps that land
// on one element, and the blocks lie side by side. Otherwise a block is the whole kernel, and the
// blocks overlap. Either way each weight meets each element of the input once.
#include "ops/conv/window.h"
#include "ops/quantized/quantization.h"

namespace frit::ops {
namespace {

// On each axis, tap j of the convolution and tap t of the block make the filter's tap
// (convolution.kernel - 1 - j) * block.kernel + t.
struct Factors {
  Window convolution;
  Window block;
};

Factors factor(const Expansion& x, const Window& window) {
  const int count = count_of(window.kernel);
  Factors factors{{Shape(count, 1), Integers(count, 1), Integers(count, 1)}, window};
  for (int axis = 0; axis < count; ++axis) {
    const int64_t stride = window.strides[axis];
    x.env().require(sym::at_least(window.kernel[axis], 1), "a window that is not empty");
    if (stride > 1 && window.dilations[axis] > 1) continue;
    if (!x.env().facts().proves(sym::equal(sym::mod(window.kernel[axis], stride), 0))) continue;
    factors.convolution.kernel[axis] = sym::floor_div(window.kernel[axis], stride);
    factors.convolution.dilations[axis] = window.dilations[axis];
    factors.block.kernel[axis] = stride;
    factors.block.dilations[axis] = 1;
  }
  return factors;
}

// Rearranges the filter from [channels, depth, kernel...] to [groups * block... * depth, channels
// of a group, kernel...].
loop::Value block_filter_element(Element& e) {
  const Shape& shape = e.result().shape;
  const auto& block = e.attribute<Shape>("block");
  const Expr depth = e.shape(0)[1];
  Index source = e.index();
  source[1] = sym::mod(e.index()[0], depth);
  Expr rest = sym::floor_div(e.index()[0], depth);
  for (int axis = e.rank(0) - 1; axis >= 2; --axis) {
    const Expr& taps = block[axis - 2];
    source[axis] = ((shape[axis] - 1 - e.index()[axis]) * taps) + sym::mod(rest, taps);
    rest = sym::floor_div(rest, taps);
  }
  source[0] = (rest * shape[1]) + e.index()[1];
  return e.load(0, source);
}

// frit.BlockFilter does not claim to be a view, so that a constant filter is rearranged once and
// then packed.
OpDef block_filter() {
  return OpDef("frit.BlockFilter", "The filter that gives a transposed convolution's blocks.")
      .input("W")
      .output("Y")
      .required_attribute<Shape>("block")
      .required_attribute<Shape>("shape")
      .shape(shaped_by_attribute)
      .lower(block_filter_element);
}

Handle convolve_blocks(const Expansion& x, const Factors& factors) {
  const int64_t groups = x.integer("group");
  const Shape filter = x.shape(1);
  Shape shape{filter[1] * groups * sym::product(factors.block.kernel),
              sym::floor_div(filter[0], groups)};
  Shape margin(2);
  for (int axis = 0; axis < count_of(factors.block.kernel); ++axis) {
    shape.push_back(factors.convolution.kernel[axis]);
    margin.push_back(factors.convolution.span(axis) - 1);
  }
  const Handle weights =
      call("frit.BlockFilter", {x.input(1)}, {{"block", factors.block.kernel}, {"shape", shape}});
  Attributes attributes{{"strides", factors.convolution.strides},
                        {"dilations", factors.convolution.dilations},
                        {"group", groups}};
  if (is_float(x.dtype(0))) {
    const Handle padded = pad(x.input(0), x.input(0).like(0), margin, margin);
    return call("frit.Convolve", {padded, weights}, attributes);
  }
  Handle filter_zero = x.input(3);
  if (filter_zero.rank() == 1) {
    const Expr blocks = sym::product(factors.block.kernel) * groups;
    filter_zero = reshape(expand(filter_zero, {blocks, filter[1]}), {shape[0]});
  }
  attributes.insert({{"before", margin}, {"after", margin}});
  return call("frit.ByteConvolve", {x.input(0), x.input(2), weights, filter_zero}, attributes);
}

// The spatial sizes of the result, if the attributes state them in place of pads.
std::optional<Shape> stated_sizes(const Expansion& x, const Window& window) {
  const int count = count_of(window.kernel);
  if (x.has_attribute("output_shape")) {
    // Some files give the batch and the channels too.
    const bool is_whole = count_of(x.attribute<Integers>("output_shape")) == x.rank(0);
    const Integers sizes = per_axis(x, "output_shape", is_whole ? x.rank(0) : count, 0);
    return Shape(sizes.end() - count, sizes.end());
  }
  if (!x.attribute<std::string>("auto_pad").starts_with("SAME")) return std::nullopt;
  Shape sizes(count);
  for (int axis = 0; axis < count; ++axis)
    sizes[axis] = x.shape(0)[axis + 2] * window.strides[axis];
  return sizes;
}

// Where the result lies within the area that the blocks cover.
struct Crop {
  Shape before;
  Shape shape;
};

Crop read_crop(const Expansion& x, const Window& window) {
  const Padding padding = read_padding(x, window);
  const std::optional<Shape> sizes = stated_sizes(x, window);
  const Integers extra = per_axis(x, "output_padding", window.kernel.size(), 0);
  const bool is_upper = x.attribute<std::string>("auto_pad") == "SAME_UPPER";
  Crop crop{padding.before, x.shape(0)};
  crop.shape[1] = x.shape(1)[1] * x.integer("group");
  for (int axis = 2; axis < x.rank(0); ++axis) {
    Expr& size = crop.shape[axis];
    x.env().require(sym::at_least(size, 1), "an input with at least one position");
    const Expr whole =
        ((size - 1) * window.strides[axis - 2]) + window.span(axis - 2) + extra[axis - 2];
    size = sizes ? (*sizes)[axis - 2] : whole - padding.before[axis] - padding.after[axis];
    x.env().require(sym::at_least(size, 0), "pads that crop no more than its result has");
    if (!sizes) continue;
    const Expr surplus = sym::max(whole - size, 0);
    crop.before[axis] = is_upper ? sym::floor_div(surplus, 2) : sym::ceil_div(surplus, 2);
  }
  return crop;
}

Handle transposed_sums(Expansion& x) {
  const Window window = filter_window(x, x.shape(1));
  require_kernel_shape(x, window);
  const int64_t groups = x.integer("group");
  if (groups < 1) x.invalid("needs at least one group");
  x.env().require(sym::equal(x.shape(0)[1], x.shape(1)[0]),
                  "as many input channels as its filter has");
  x.env().require(sym::equal(sym::mod(x.shape(1)[0], groups), 0),
                  "input channels that divide into its groups");
  const Factors factors = factor(x, window);
  const Crop crop = read_crop(x, window);
  return call("frit.OverlapAdd", {widen(convolve_blocks(x, factors))},
              {{"kernel", factors.block.kernel},
               {"strides", factors.block.strides},
               {"dilations", factors.block.dilations},
               {"before", crop.before},
               {"depth", Shape{x.shape(1)[1]}},
               {"shape", crop.shape}});
}

Handle conv_transpose(Expansion& x) {
  const Handle image = transposed_sums(x);
  return cast(x.has(2) ? image + widen(per_channel(x, 2, image)) : image, x.dtype(0));
}

OpDef with_transposed_attributes(const OpDef& definition) {
  return with_window_attributes(definition)
      .attribute("group", 1)
      .optional_attribute<Integers>("output_padding")
      .optional_attribute<Integers>("output_shape");
}

}  // namespace

void add_conv_transpose(Registry& registry) {
  registry.add(block_filter());
  registry.add(with_transposed_attributes(
                   OpDef("ConvTranspose", "Transposed convolution over any number of axes."))
                   .input("X")
                   .input("W")
                   .as_factor()
                   .optional_input("B")
                   .output("Y")
                   .dtypes(kFloatTypes)
                   .decompose(conv_transpose));
  // The zero point of x is a scalar, and that of w is a scalar or a vector along axis 1 of w.
  registry.add(
      with_transposed_attributes(OpDef("frit.ConvTransposeInteger",
                                       "ConvTranspose of bytes less their zero points, as int32."))
          .input("x", kByteTypes)
          .input("w", kByteTypes)
          .input("x_zero_point", kByteTypes)
          .input("w_zero_point", kByteTypes)
          .output("y")
          .decompose(transposed_sums));
}

}  // namespace frit::ops
