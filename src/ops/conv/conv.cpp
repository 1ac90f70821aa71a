// Convolution, as a contraction whose rows are positions and whose columns are output channels.
// Where a group has too few channels for that, a rule may choose a sliding window instead.
#include "ops/conv/window.h"

namespace frit::ops {
namespace {

// The filter is [output channels, input channels of a group, kernel...].
Type convolved_type(const Inference& call) {
  const int64_t groups = call.integer("group");
  const Shape filter = call.shape(1);
  if (groups < 1) call.invalid("needs at least one group");
  call.env().require(sym::equal(call.shape(0)[1], filter[1] * groups),
                     "as many input channels as its filter has");
  call.env().require(sym::equal(sym::mod(filter[0], groups), 0),
                     "output channels that divide into its groups");
  Shape shape = filter_window(call, filter).result_shape(call, call.shape(0));
  shape[1] = filter[0];
  return {call.dtype(0), shape};
}

loop::Value convolved_element(Element& e) {
  const Shape filter = e.shape(1);
  const Window window = filter_window(e, filter);
  const int64_t groups = e.integer("group");
  const auto [group, column] = e.split_axis(1, groups, sym::floor_div(filter[0], groups));

  // With the channels last, as in memory, the two innermost loops merge into one long run.
  Shape extents = window.kernel;
  extents.push_back(filter[1]);
  const Expr first_channel = group * filter[1];
  return e.contract(column, extents, [&](const Index& position) {
    Index source = window.source_index(e.index(), position);
    source[1] = first_channel + position.back();
    Index weight{e.index()[1], position.back()};
    weight.insert(weight.end(), position.begin(), position.end() - 1);
    return Element::Factors{e.load(0, source), e.load(1, weight)};
  });
}

// The window covers the channels of a group too. `innermost` is the result's axis along which the
// vectors run: the channels, or else the last axis, with the output channels as neighbours.
loop::Value windowed_element(Element& e, int innermost) {
  const Shape filter = e.shape(1);
  const Window window = filter_window(e, filter);
  const int64_t groups = e.integer("group");
  const Expr channel = e.index()[1];
  const Expr first_channel =
      groups == 1 ? 0 : sym::floor_div(channel, sym::floor_div(filter[0], groups)) * filter[1];
  if (groups == 1) e.make_innermost(channel);
  e.make_innermost(e.index()[innermost]);
  Shape extents = window.kernel;
  extents.insert(extents.end() - 1, filter[1]);
  return e.reduce_window(Op::kAdd, extents, [&](Index tap) {
    const Expr within_group = tap[tap.size() - 2];
    tap.erase(tap.end() - 2);
    Index source = window.source_index(e.index(), tap);
    source[1] = first_channel + within_group;
    tap.insert(tap.begin(), {channel, within_group});
    const loop::Value element = e.load(0, source);
    return element * e.load(1, tap);
  });
}

// The third operand is a mask, [batch, 1, space...], which gives the result's batch and spatial
// sizes.
Type masked_type(const Inference& call) {
  Shape shape = call.shape(2);
  shape[1] = call.shape(1)[0];
  return {call.dtype(0), shape};
}

loop::Value masked_element(Element& e) {
  const loop::Value sum = convolved_element(e);
  e.store_only_if(e.input(2));
  return sum;
}

OpDef primitive(std::string name, std::string summary) {
  return OpDef(std::move(name), std::move(summary))
      .input("X")
      .input("W")
      .output("Y")
      .dtypes(kFloatTypes | DTypeSet{DType::kInt32})
      .required_attribute<Integers>("strides")
      .required_attribute<Integers>("dilations")
      .attribute("group", 1);
}

OpDef on_channels(std::string name, std::string summary) {
  return primitive(std::move(name), std::move(summary))
      .trait(Trait::kReadsImage)
      .trait(Trait::kWritesImage);
}

std::string conv_detail(const graph::Call& call) {
  const Shape filter = call.shape(1);
  const int64_t groups = call.integer("group");
  const char* kind = groups == 1 ? "" : filter[1] == 1 ? " depthwise" : " grouped";
  return kernel_text({filter.begin() + 2, filter.end()}) + kind;
}

Handle conv(Expansion& x) {
  const Window window = filter_window(x, x.shape(1));
  require_kernel_shape(x, window);
  const Padding padding = read_padding(x, window);
  const Handle padded = pad(x.input(0), x.input(0).like(0), padding.before, padding.after);
  const Handle result = call("frit.Convolve", {padded, x.input(1)},
                             {{"strides", window.strides},
                              {"dilations", window.dilations},
                              {"group", x.integer("group")}});
  return x.has(2) ? result + per_channel(x, 2, result) : result;
}

}  // namespace

void add_conv(Registry& registry) {
  registry.add(on_channels("frit.Convolve", "Convolution with no padding and no bias.")
                   .shape(convolved_type)
                   .lower(convolved_element));
  registry.add(on_channels("frit.ConvolvePoints",
                           "frit.Convolve with one tap, on an image that may be empty.")
                   .shape([](Inference& call) { return entries_type(call, 1, call.shape(1)[0]); })
                   .lower(convolved_element));
  registry.add(on_channels("frit.ConvolveChannels", "frit.Convolve, on many groups at once.")
                   .shape(convolved_type)
                   .lower([](Element& e) { return windowed_element(e, 1); }));
  registry.add(primitive("frit.ConvolveRows", "frit.Convolve, on many positions at once.")
                   .trait(Trait::kReadsRows)
                   .trait(Trait::kWritesRows)
                   .shape(convolved_type)
                   .lower([](Element& e) { return windowed_element(e, e.rank(0) - 1); }));
  registry.add(on_channels("frit.ConvolveWhere", "Convolution at the positions that a mask picks.")
                   .detail([](const graph::Call&) { return "direct sums for Winograd"; })
                   .input("mask", kBoolType)
                   .trait(Trait::kPartial)
                   .shape(masked_type)
                   .lower(masked_element));
  registry.add(with_window_attributes(OpDef("Conv", "Convolution over any number of axes."))
                   .input("X")
                   .input("W")
                   .as_factor()
                   .optional_input("B")
                   .output("Y")
                   .dtypes(kFloatTypes)
                   .attribute("group", 1)
                   .detail(conv_detail)
                   .decompose(conv));
}

}  // namespace frit::ops
