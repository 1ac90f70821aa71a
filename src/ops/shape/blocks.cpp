// Moving blocks of an image between its channels and its space, and cutting a block from the
// image's centre.
#include "ops/conv/window.h"

namespace frit::ops {
namespace {

int64_t block_size(const Expansion& x) {
  if (x.rank(0) != 4) x.invalid("needs an input of rank 4");
  if (x.integer("blocksize") < 1) x.invalid("needs a blocksize of at least 1");
  return x.integer("blocksize");
}

Handle depth_to_space(Expansion& x) {
  const Expr block = block_size(x);
  const Shape shape = x.shape(0);
  x.env().require(sym::equal(sym::mod(shape[1], block * block), 0),
                  "channels that divide into its blocks");
  const Expr depth = sym::floor_div(shape[1], block * block);
  const auto& mode = x.attribute<std::string>("mode");
  check_choice(x, "mode", {"DCR", "CRD"});
  const Handle spread =
      mode == "DCR"
          ? transpose(reshape(x.input(0), {shape[0], block, block, depth, shape[2], shape[3]}),
                      {0, 3, 4, 1, 5, 2})
          : transpose(reshape(x.input(0), {shape[0], depth, block, block, shape[2], shape[3]}),
                      {0, 1, 4, 2, 5, 3});
  return reshape(spread, {shape[0], depth, shape[2] * block, shape[3] * block});
}

Handle space_to_depth(Expansion& x) {
  const Expr block = block_size(x);
  const Shape shape = x.shape(0);
  for (const Expr& size : {shape[2], shape[3]}) {
    x.env().require(sym::equal(sym::mod(size, block), 0), "an image that divides into its blocks");
  }
  const Expr height = sym::floor_div(shape[2], block);
  const Expr width = sym::floor_div(shape[3], block);
  const Handle blocks = reshape(x.input(0), {shape[0], shape[1], height, block, width, block});
  check_choice(x, "mode", {"DCR", "CRD"});
  const Integers order = x.attribute<std::string>("mode") == "DCR" ? Integers{0, 3, 5, 1, 2, 4}
                                                                   : Integers{0, 1, 3, 5, 2, 4};
  return reshape(transpose(blocks, order), {shape[0], shape[1] * block * block, height, width});
}

Handle center_crop_pad(Expansion& x) {
  const std::vector<int> axes =
      x.axes(x.has_attribute("axes") ? x.attribute<Integers>("axes") : axis_range(0, x.rank(0)),
             x.rank(0));
  require_shape(x, 1, {count_of(axes)});
  const Shape sizes = x.sizes(1);
  Shape before(x.rank(0));
  Shape after(x.rank(0));
  for (int i = 0; i < count_of(axes); ++i) {
    // Whether the operator pads or crops, the odd element is at the end.
    const Expr growth = sizes[i] - x.shape(0)[axes[i]];
    before[axes[i]] =
        sym::floor_div(sym::max(growth, 0), 2) - sym::floor_div(sym::max(-growth, 0), 2);
    after[axes[i]] = growth - before[axes[i]];
  }
  return pad(x.input(0), x.input(0).like(0), before, after);
}

// One way in which a window may reach a position on an axis. The window does reach the position
// only if `remainder` is 0, and both `window` and `tap` exist.
struct Overlap {
  Expr window;
  Expr tap;
  Expr remainder;
};

// Without dilation, only every stride-th tap can reach a given position. With dilation, all the
// taps are tried.
Expr overlap_count(const Window& window, int axis) {
  return sym::ceil_div(window.kernel[axis], window.dilations[axis] == 1 ? window.strides[axis] : 1);
}

Overlap overlap(const Window& window, int axis, const Expr& position, const Expr& which) {
  const int64_t stride = window.strides[axis];
  if (window.dilations[axis] == 1) {
    return {sym::floor_div(position, stride) - which, sym::mod(position, stride) + (which * stride),
            0};
  }
  const Expr start = position - (which * window.dilations[axis]);
  return {sym::floor_div(start, stride), which, sym::mod(start, stride)};
}

loop::Value overlap_term(Element& e, const Window& window, const Index& which) {
  loop::Builder& builder = e.builder();
  loop::Value reaches = builder.literal(Scalar::from_integer(DType::kBool, 1));
  Index source = e.index();
  const Expr depth = e.attribute<Shape>("depth")[0];
  Expr block = sym::floor_div(source[1], depth);
  for (int axis = 0; axis < count_of(which); ++axis) {
    const Expr position = source[axis + 2] + e.attribute<Shape>("before")[axis + 2];
    const Overlap found = overlap(window, axis, position, which[axis]);
    reaches = reaches & builder.test(sym::equal(found.remainder, 0));
    reaches = reaches & builder.test(sym::less(found.tap, window.kernel[axis]));
    reaches = reaches & builder.test(sym::at_least(found.window, 0));
    reaches = reaches & builder.test(sym::less(found.window, e.shape(0)[axis + 2]));
    source[axis + 2] = found.window;
    block = (block * window.kernel[axis]) + found.tap;
  }
  source[1] = (block * depth) + sym::mod(source[1], depth);
  const loop::Value element = e.load(0, source, reaches);
  return select(reaches, element, element.like(0));
}

loop::Value overlapped_element(Element& e) {
  const Window window = read_window(e, e.attribute<Shape>("kernel"));
  Shape counts(window.kernel.size());
  for (int axis = 0; axis < count_of(counts); ++axis) counts[axis] = overlap_count(window, axis);
  const auto term = [&](const Index& which) { return overlap_term(e, window, which); };
  if (sym::product(counts) == 1) return term(Index(counts.size()));
  return e.reduce(e.dtype(0) == DType::kBool ? Op::kMax : Op::kAdd, counts, term);
}

// The input is [batch, groups * taps * depth, windows...], and the result [batch, groups * depth,
// space...]. The first window starts `before` the result does.
OpDef overlap_add() {
  return OpDef("frit.OverlapAdd", "Lays a block at each window's place, and sums where they meet.")
      .input("blocks")
      .output("image")
      .required_attribute<Shape>("kernel")
      .required_attribute<Integers>("strides")
      .required_attribute<Integers>("dilations")
      .required_attribute<Shape>("before")
      .required_attribute<Shape>("depth")
      .required_attribute<Shape>("shape")
      .trait(Trait::kKeepsAxes)
      .shape(shaped_by_attribute)
      .lower(overlapped_element);
}

Handle col2im(Expansion& x) {
  if (x.rank(0) != 3) x.invalid("needs an input of rank 3");
  if (x.rank(1) != 1 || x.rank(2) != 1) x.invalid("needs vectors for image_shape and block_shape");
  x.env().require(sym::equal(x.shape(1)[0], x.shape(2)[0]), "a block with the image's axes");
  Shape image = x.sizes(1);
  if (image.empty()) x.invalid("needs an image with at least one axis");
  const Window window{x.sizes(2), per_axis(x, "strides", image.size(), 1),
                      per_axis(x, "dilations", image.size(), 1)};
  const Integers pads = per_axis(x, "pads", 2 * image.size(), 0);

  const Shape columns = x.shape(0);
  Shape before(2);
  Shape padded{columns[0], columns[1]};
  for (int axis = 0; axis < count_of(image); ++axis) {
    before.emplace_back(pads[axis]);
    padded.push_back(image[axis] + pads[axis] + pads[image.size() + axis]);
  }
  const Shape blocks = window.result_shape(x, padded);
  const Expr taps = sym::product(window.kernel);
  x.env().require(sym::equal(sym::mod(columns[1], taps), 0), "whole blocks on axis 1");
  x.env().require(sym::equal(columns[2], sym::product(std::span(blocks).subspan(2))),
                  "a column for each place that a block takes in the image");
  image.insert(image.begin(), {columns[0], sym::floor_div(columns[1], taps)});
  return call("frit.OverlapAdd", {reshape(x.input(0), blocks)},
              {{"kernel", window.kernel},
               {"strides", window.strides},
               {"dilations", window.dilations},
               {"before", before},
               {"depth", Shape{1}},
               {"shape", image}});
}

}  // namespace

void add_blocks(Registry& registry) {
  registry.add(OpDef("DepthToSpace", "Spreads channels over square blocks, in mode DCR or CRD.")
                   .check(check_channels_first)
                   .input("input")
                   .output("output")
                   .dtypes(kAnyType)
                   .required_attribute<int64_t>("blocksize")
                   .attribute("mode", "DCR")
                   .decompose(depth_to_space));
  registry.add(OpDef("SpaceToDepth", "Stacks square blocks as channels, in mode DCR or CRD.")
                   .check(check_channels_first)
                   .input("input")
                   .output("output")
                   .dtypes(kAnyType)
                   .required_attribute<int64_t>("blocksize")
                   .attribute("mode", "DCR")
                   .decompose(space_to_depth));
  registry.add(OpDef("CenterCropPad", "Crops, or pads with zeros, to a shape around the centre.")
                   .input("input_data")
                   .input("shape", kIndexTypes)
                   .giving_sizes()
                   .output("output_data")
                   .dtypes(kAnyType)
                   .optional_attribute<Integers>("axes")
                   .decompose(center_crop_pad));
  registry.add(overlap_add());
  registry.add(OpDef("Col2Im", "Sums sliding blocks, one in each column, into an image.")
                   .input("input")
                   .input("image_shape", kInt64Type)
                   .giving_sizes()
                   .input("block_shape", kInt64Type)
                   .giving_sizes()
                   .output("output")
                   .optional_attribute<Integers>("strides")
                   .optional_attribute<Integers>("dilations")
                   .optional_attribute<Integers>("pads")
                   .decompose(col2im));
}

}  // namespace frit::ops
