// The quantised image operators that ONNX Runtime's optimiser writes at its highest level, with the
// channels last. Each is the standard operator between two transposes, which layouts then absorb.
#include "ops/microsoft/channels_last.h"

#include <algorithm>

#include "ops/conv/window.h"
#include "ops/quantized/quantization.h"

namespace frit::ops {
namespace {

Handle convolve_either_way(Expansion& x) {
  return with_channels_first(x, x.input(0), x.flag("channels_last"), [&](Handle image) {
    std::vector<Handle> operands{image};
    for (int i = 1; i < x.operand_count() && x.has(i); ++i) operands.push_back(x.input(i));
    return call("QLinearConv", operands, attributes_without(x, "channels_last"));
  });
}

Handle pool_with_channels_last(Expansion& x) {
  return with_channels_first(x, x.input(0), true, [&](Handle image) {
    return call("MaxPool", {image}, x.node().attributes);
  });
}

}  // namespace

Attributes attributes_without(const Expansion& x, std::string_view name) {
  Attributes attributes = x.node().attributes;
  std::erase_if(attributes, [&](const auto& attribute) { return attribute.first == name; });
  return attributes;
}

Handle with_channels_first(const Expansion& x, Handle image, bool has_channels_last,
                           const std::function<Handle(Handle)>& compute) {
  if (image.rank() < 3)
    x.invalid("needs an input with a batch, channels and at least one more axis");
  Integers there = axis_range(0, image.rank());
  Integers back = there;
  if (has_channels_last) {
    std::rotate(there.begin() + 1, there.end() - 1, there.end());
    std::rotate(back.begin() + 1, back.begin() + 2, back.end());
  }
  return transpose(compute(transpose(image, there)), back);
}

void add_microsoft_channels_last(Registry& registry) {
  registry.add(with_window_attributes(OpDef("com.microsoft.QLinearConv",
                                            "QLinearConv, whose image may have its channels last."))
                   .input("x")
                   .input("x_scale", kFloat32Type)
                   .input("x_zero_point")
                   .input("w", kByteTypes)
                   .input("w_scale", kFloat32Type)
                   .input("w_zero_point", kByteTypes)
                   .input("y_scale", kFloat32Type)
                   .input("y_zero_point", kByteTypes)
                   .optional_input("B", kInt32Type)
                   .output("y")
                   .dtypes(kByteTypes)
                   .attribute("group", 1)
                   .attribute("channels_last", 0)
                   .decompose(convolve_either_way));
  registry.add(with_window_attributes(
                   OpDef("com.microsoft.NhwcMaxPool", "MaxPool of bytes, with the channels last."))
                   .input("x")
                   .output("y")
                   .dtypes(kByteTypes)
                   .attribute("ceil_mode", 0)
                   .decompose(pool_with_channels_last));
}

}  // namespace frit::ops
