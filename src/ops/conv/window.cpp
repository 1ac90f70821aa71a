#include "ops/conv/window.h"

#include <algorithm>

#include "base/text.h"

namespace frit::ops {
namespace {

constexpr int kFirstSpatialAxis = 2;

}  // namespace

Integers per_axis(const graph::Call& call, const std::string& name, size_t count, int64_t least) {
  if (!call.has_attribute(name)) return Integers(count, least);
  const auto& values = call.attribute<Integers>(name);
  if (values.size() != count) call.invalid("needs " + std::to_string(count) + " " + name);
  if (std::ranges::any_of(values, [&](int64_t value) { return value < least; })) {
    call.invalid("needs " + name + " of at least " + std::to_string(least));
  }
  return values;
}

Shape Window::result_shape(const Inference& call, Shape input) const {
  for (int axis = 0; axis < count_of(kernel); ++axis) {
    Expr& size = input[kFirstSpatialAxis + axis];
    call.env().require(sym::at_least(kernel[axis], 1), "a window that is not empty");
    call.env().require(sym::at_least(size, span(axis)), "an input as large as its window");
    size = sym::floor_div(size - span(axis), strides[axis]) + 1;
  }
  return input;
}

Index Window::source_index(Index index, std::span<const Expr> tap) const {
  for (int axis = 0; axis < count_of(kernel); ++axis) {
    Expr& position = index[kFirstSpatialAxis + axis];
    position = (position * strides[axis]) + (tap[axis] * dilations[axis]);
  }
  return index;
}

void check_channels_first(const graph::Call& call) {
  const std::string_view layout = call.layout(0);
  if (layout.empty() || layout.starts_with("NC")) return;
  call.invalid("needs its channels on axis 1, but gets the layout " + std::string(layout));
}

OpDef with_window_attributes(OpDef definition) {
  return definition.check(check_channels_first)
      .optional_attribute<Integers>("kernel_shape")
      .optional_attribute<Integers>("strides")
      .optional_attribute<Integers>("dilations")
      .optional_attribute<Integers>("pads")
      .attribute("auto_pad", "NOTSET");
}

std::string kernel_text(const Shape& kernel) {
  return join(kernel, "x", [](const Expr& size) {
    return size.constant() ? std::to_string(size.offset()) : "?";
  });
}

Window read_window(const graph::Call& call, Shape kernel) {
  const size_t count = kernel.size();
  if (count == 0 || call.shape(0).size() != kFirstSpatialAxis + count) {
    call.invalid("needs an input with a batch, channels and an axis for each of its kernel's");
  }
  return {std::move(kernel), per_axis(call, "strides", count, 1),
          per_axis(call, "dilations", count, 1)};
}

Window filter_window(const graph::Call& call, const Shape& filter) {
  if (filter.size() < 3) call.invalid("needs a filter of rank 3 or more");
  return read_window(call, {filter.begin() + kFirstSpatialAxis, filter.end()});
}

void require_kernel_shape(const Inference& call, const Window& window) {
  if (!call.has_attribute("kernel_shape")) return;
  const Shape& kernel = window.kernel;
  const auto& stated = call.attribute<Integers>("kernel_shape");
  if (stated.size() != kernel.size()) call.invalid("has a kernel_shape of the wrong rank");
  for (int axis = 0; axis < count_of(stated); ++axis) {
    call.env().require(sym::equal(kernel[axis], stated[axis]), "a filter of kernel_shape");
  }
}

Padding read_padding(const graph::Call& call, const Window& window) {
  const std::string mode =
      call.has_attribute("auto_pad") ? call.attribute<std::string>("auto_pad") : "NOTSET";
  const int count = count_of(window.kernel);
  Padding padding{Shape(call.rank(0)), Shape(call.rank(0))};
  for (int axis = 0; axis < count; ++axis) {
    Expr& before = padding.before[kFirstSpatialAxis + axis];
    Expr& after = padding.after[kFirstSpatialAxis + axis];
    if (mode == "NOTSET" || mode.empty()) {
      const Integers pads = per_axis(call, "pads", 2 * window.kernel.size(), 0);
      before = pads[axis];
      after = pads[count + axis];
    } else if (mode == "SAME_UPPER" || mode == "SAME_LOWER") {
      const Expr size = call.shape(0)[kFirstSpatialAxis + axis];
      const Expr last_start = sym::floor_div(size - 1, window.strides[axis]) * window.strides[axis];
      const Expr total = sym::max(last_start + window.span(axis) - size, 0);
      before = mode == "SAME_UPPER" ? sym::floor_div(total, 2) : sym::ceil_div(total, 2);
      after = total - before;
    } else if (mode != "VALID") {
      call.invalid("has an unknown auto_pad '" + mode + "'");
    }
  }
  return padding;
}

}  // namespace frit::ops
