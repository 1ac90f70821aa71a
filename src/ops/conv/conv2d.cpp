// Conv2D puts its operands in the layout that frit.Convolve takes. The transposes cost nothing,
// since they are views and the compiler picks the order in memory itself.

#include <fmt/core.h>

#include "ops/common.h"

namespace frit::ops {
namespace {

constexpr int kX = 0;
constexpr int kFilter = 1;
constexpr int kConv2dBias = 2;
constexpr int kOffsetW = 3;

// The default layout of both operands, and the layout that frit.Convolve takes. For a filter, N is
// the output channels and C the input channels of one group.
constexpr std::string_view kPlain = "NCHW";

// An operand that has a layout, the attribute that may state the layout, and the operand's one
// alternative to `kPlain`.
struct Format {
  int operand;
  std::string_view attribute;
  std::string_view other;
};
constexpr Format kDataFormat{kX, "data_format", "NHWC"};
constexpr Format kFilterFormat{kFilter, "filter_format", "HWCN"};

std::string_view read_layout(const graph::Call& call, const Format& format) {
  const std::string_view own = call.layout(format.operand);
  if (!call.has_attribute(format.attribute)) return own.empty() ? kPlain : own;
  const auto& stated = call.attribute<std::string>(format.attribute);
  if (stated != kPlain && stated != format.other) {
    call.invalid(fmt::format("needs a {} of {} or {}, not '{}'", format.attribute, kPlain,
                             format.other, stated));
  }
  if (!own.empty() && own != stated) {
    call.invalid(fmt::format("has the {} {}, but its input {} has the layout {}", format.attribute,
                             stated, call.node().op->inputs()[format.operand].name, own));
  }
  return stated;
}

void check_bounds(const graph::Call& call, std::string_view name, const Integers& values,
                  int64_t least, int64_t most) {
  for (const int64_t value : values) {
    if (value < least) {
      call.invalid(fmt::format("needs {} of at least {}, not {}", name, least, value));
    }
    if (value > most)
      call.invalid(fmt::format("needs {} of at most {}, not {}", name, most, value));
  }
}

// Reads the strides or the dilations, for the height and the width.
Integers read_steps(const graph::Call& call, std::string_view name, std::string_view layout) {
  const auto& steps = call.attribute<Integers>(name);
  if (steps.size() != 2 && steps.size() != 4) {
    call.invalid(fmt::format("needs 2 or 4 {}, not {}", name, steps.size()));
  }
  check_bounds(call, name, steps, 1, sym::kMaxSize);
  if (steps.size() == 2) return steps;
  const auto on = [&](char axis) { return steps[layout.find(axis)]; };
  if (on('N') != 1 || on('C') != 1) {
    call.invalid(fmt::format("needs {} of 1 for N and C of {}, but has {} and {}", name, layout,
                             on('N'), on('C')));
  }
  return {on('H'), on('W')};
}

void check_attributes(const graph::Call& call) {
  const std::string_view layout = read_layout(call, kDataFormat);
  read_layout(call, kFilterFormat);
  read_steps(call, "strides", layout);
  read_steps(call, "dilations", layout);
  const auto& pads = call.attribute<Integers>("pads");
  if (pads.size() != 4) {
    call.invalid(fmt::format("needs 4 pads (top, bottom, left, right), not {}", pads.size()));
  }
  check_bounds(call, "pads", pads, 0, sym::kMaxSize);
  check_bounds(call, "groups", {call.integer("groups")}, 1, sym::kMaxSize);
  if (call.dtype(kX) != DType::kInt8 && (call.flag("offset_x") || call.has(kOffsetW))) {
    call.invalid(fmt::format("takes offset_x and offset_w only for int8 operands, not for {}",
                             dtype_name(call.dtype(kX))));
  }
  check_bounds(call, "an offset_x", {call.integer("offset_x")}, INT8_MIN, INT8_MAX);
}

Handle rearrange(Handle value, std::string_view from, std::string_view to) {
  Integers permutation;
  for (const char axis : to) permutation.push_back(static_cast<int64_t>(from.find(axis)));
  return transpose(value, permutation);
}

// The operand offset_w as int32, in a shape that broadcasts along the filter's output channels.
Handle filter_offset(const Expansion& x, Handle filter) {
  if (x.rank(kOffsetW) > 1) x.invalid("needs a scalar or a vector for its input offset_w");
  const Expr count = sym::product(x.shape(kOffsetW));
  if (count != 1) {
    const Expr channels = filter.shape()[0];
    const Expr is_per_channel = x.env().indicator(sym::equal(count, channels));
    x.env().require(sym::equal(count, 1 + (is_per_channel * (channels - 1))),
                    "one element of offset_w, or one for each output channel",
                    sym::equal(count, channels));
  }
  return cast(reshape(x.input(kOffsetW), {count, 1, 1, 1}), DType::kInt32);
}

Handle convolve_in_layouts(const Expansion& x) {
  const std::string_view layout = read_layout(x, kDataFormat);
  Handle image = rearrange(x.input(kX), layout, kPlain);
  Handle filter = rearrange(x.input(kFilter), read_layout(x, kFilterFormat), kPlain);
  if (x.dtype(kX) == DType::kInt8) {
    // The zero point is subtracted before padding, so that the padding contributes nothing.
    image = cast(image, DType::kInt32);
    filter = cast(filter, DType::kInt32);
    if (x.flag("offset_x")) image = image - image.like(x.integer("offset_x"));
    if (x.has(kOffsetW)) filter = filter - filter_offset(x, filter);
  }
  const auto& pads = x.attribute<Integers>("pads");
  image = pad(image, image.like(0), {0, 0, pads[0], pads[2]}, {0, 0, pads[1], pads[3]});
  Handle result = call("frit.Convolve", {image, filter},
                       {{"strides", read_steps(x, "strides", layout)},
                        {"dilations", read_steps(x, "dilations", layout)},
                        {"group", x.integer("groups")}});
  if (x.has(kConv2dBias)) result = result + per_channel(x, kConv2dBias, result);
  return rearrange(result, kPlain, layout);
}

// A filter in another layout shows only as sizes that do not fit, so those errors name the layout.
Handle conv2d(Expansion& x) {
  const std::string asker = x.env().asker();
  x.env().set_asker(
      fmt::format("{} with the filter_format {}", asker, read_layout(x, kFilterFormat)));
  const Handle result = convolve_in_layouts(x);
  x.env().set_asker(asker);
  return result;
}

// An x with no layout matches the first row of its dtype, whatever data_format says. So the rows
// for NCHW, which come first, must not label the result. A result with no label is read as NCHW
// anyway.
Row row_for(DType dtype, std::string_view data_layout, std::string_view filter_layout) {
  return {.inputs = {{{dtype}, std::string(data_layout)},
                     {{dtype}, std::string(filter_layout)},
                     {{dtype == DType::kInt8 ? DType::kInt32 : dtype}},
                     {{DType::kInt8}}},
          .result_layout = std::string(data_layout == kPlain ? "" : data_layout)};
}

}  // namespace

void add_conv2d(Registry& registry) {
  OpDef definition =
      OpDef("frit.Conv2D", "Convolution of NCHW or NHWC images. On int8 it gives exact int32 sums.")
          .input("x")
          .input("filter")
          .as_factor()
          .optional_input("bias", kFloatTypes | DTypeSet{DType::kInt32})
          .optional_input("offset_w", DTypeSet{DType::kInt8})
          .output("y")
          .dtypes(kFloatTypes | DTypeSet{DType::kInt8})
          .attribute("strides", Integers{1, 1, 1, 1})
          .attribute("pads", Integers{0, 0, 0, 0})
          .attribute("dilations", Integers{1, 1, 1, 1})
          .attribute("groups", 1)
          .optional_attribute<std::string>(kDataFormat.attribute)
          .optional_attribute<std::string>(kFilterFormat.attribute)
          .attribute("offset_x", 0)
          .trait(Trait::kPublished)
          .check(check_attributes)
          .decompose(conv2d);
  for (const DType dtype :
       {DType::kFloat32, DType::kFloat64, DType::kFloat16, DType::kBFloat16, DType::kInt8}) {
    for (const std::string_view data_layout : {kPlain, kDataFormat.other}) {
      for (const std::string_view filter_layout : {kPlain, kFilterFormat.other}) {
        definition.row(row_for(dtype, data_layout, filter_layout));
      }
    }
  }
  registry.add(definition);
}

}  // namespace frit::ops
