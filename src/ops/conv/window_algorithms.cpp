#include "ops/conv/window_algorithms.h"

#include <algorithm>

#include "ops/conv/window.h"
#include "tensor/tensor.h"

namespace frit::ops {
namespace {

// Turning an image's rows innermost costs as much as about this many multiply-adds for each vector.
constexpr int64_t kTurningCost = 16;

// On an image of 32 by 32, padding of this width makes a quarter of a 3 by 3 filter's products
// zeros.
constexpr int64_t kLeastWidePadding = 6;
// Each tap's result passes through memory, which costs as much as about 8 input channels do.
constexpr int64_t kLeastChannelsForTaps = 128;
constexpr int64_t kMaxSeparateTaps = 9;
// The taps' results are in memory together. They may take this many times the memory of the image,
// as a widely padded copy would.
constexpr int64_t kMaxTapResults = 3;

// A pass through memory costs as much as about this many points of a window.
constexpr double kPassCost = 12;

}  // namespace

std::optional<Handle> convolve_as_window(const Expansion& convolve, int64_t lanes) {
  const std::optional<Integers> filter = graph::static_sizes(convolve.shape(1));
  if (!filter || contains(*filter, 0) || !is_float(convolve.dtype(0))) return std::nullopt;
  const int64_t groups = convolve.integer("group");
  const int64_t outputs = (*filter)[0] / groups;
  const int64_t inputs = (*filter)[1];
  const auto as = [&](std::string_view op) {
    return call(op, convolve.inputs(), convolve.node().attributes);
  };
  // A vector of output channels then reads a fixed pattern of input channels.
  const bool fills_vectors = groups > 1 && (*filter)[0] >= lanes / 2;
  if (fills_vectors && outputs < lanes && lanes % outputs == 0 && inputs <= 2 * outputs) {
    return as("frit.ConvolveChannels");
  }
  const int64_t taps = element_count(std::span(*filter).subspan(2));
  const int64_t stride = convolve.attribute<Integers>("strides").back();
  // Along a row, a multiply-add takes about half as long again as in a contraction.
  const int64_t saved = taps * ((2 * lanes) - (3 * outputs)) / 2;
  // A filter that is one tap wide suggests an image whose rows are too short for vectors.
  const bool has_long_rows =
      filter->back() > 1 && convolve.shape(0).back().constant().value_or(INT64_MAX) >= lanes / 2;
  const bool is_narrow = groups == 1
                             ? has_long_rows && outputs <= lanes / 2 && saved > kTurningCost * 2
                             : !fills_vectors;
  return is_narrow && stride <= 2 ? std::optional(as("frit.ConvolveRows")) : std::nullopt;
}

bool has_wide_padding(const Expansion& conv) {
  const std::optional<Integers> filter = graph::static_sizes(conv.shape(1));
  if (!filter || conv.integer("group") != 1 || (*filter)[1] < kLeastChannelsForTaps ||
      conv.dtype(0) != DType::kFloat32) {
    return false;
  }
  const Window window = filter_window(conv, conv.shape(1));
  const std::optional<Integers> before = graph::static_sizes(read_padding(conv, window).before);
  const int64_t taps = element_count(std::span(*filter).subspan(2));
  return before && taps * (*filter)[0] <= kMaxTapResults * (*filter)[1] && taps > 1 &&
         taps <= kMaxSeparateTaps && std::ranges::max(window.strides) == 1 &&
         std::ranges::all_of(std::span(*before).subspan(2),
                             [](int64_t width) { return width >= kLeastWidePadding; }) &&
         window.kernel.size() > 1;
}

Handle convolve_tap_by_tap(const Expansion& conv, const Shape& result) {
  const Window window = filter_window(conv, conv.shape(1));
  const Padding padding = read_padding(conv, window);
  const Integers ones(window.kernel.size(), 1);
  std::optional<Handle> total;
  for (int64_t tap = 0; tap < sym::product(window.kernel).offset(); ++tap) {
    Handle image = conv.input(0);
    Handle weights = conv.input(1);
    Shape before(result.size());
    Shape shape = result;
    int64_t rest = tap;
    for (int axis = count_of(result) - 1; axis >= 2; --axis) {
      const int64_t position = rest % window.kernel[axis - 2].offset();
      rest /= window.kernel[axis - 2].offset();
      // The result's element i takes the image's element i + shift.
      const Expr shift = Expr(position * window.dilations[axis - 2]) - padding.before[axis];
      before[axis] = sym::max(-shift, 0);
      const Expr end = sym::min(result[axis], conv.shape(0)[axis] - shift);
      shape[axis] = conv.env().facts().simplify(sym::max(end - before[axis], 0));
      image = slice(image, axis, before[axis] + shift, shape[axis]);
      weights = slice(weights, axis, position, 1);
    }
    const Handle part =
        call("frit.ConvolvePoints", {image, weights}, {{"strides", ones}, {"dilations", ones}});
    Shape after(result.size());
    for (int axis = 2; axis < count_of(result); ++axis) {
      after[axis] = result[axis] - before[axis] - shape[axis];
    }
    const Handle whole = pad(part, part.like(0), before, after);
    total = total ? *total + whole : whole;
  }
  return conv.has(2) ? *total + per_channel(conv, 2, *total) : *total;
}

std::optional<Handle> pool_axis_by_axis(const Expansion& pool) {
  const auto& kernel = pool.attribute<Integers>("kernel_shape");
  const auto& strides = pool.attribute<Integers>("strides");
  // The steps for each element of the input, with the first axis taken first.
  double whole = 1;
  double apart = 0;
  double elements = 1;
  for (size_t axis = 0; axis < kernel.size(); ++axis) {
    if (kernel[axis] > 1 && apart > 0) apart += elements * kPassCost;
    elements /= static_cast<double>(strides[axis]);
    whole *= static_cast<double>(kernel[axis]) / static_cast<double>(strides[axis]);
    if (kernel[axis] > 1) apart += elements * static_cast<double>(kernel[axis]);
  }
  if (apart >= whole || std::ranges::count_if(kernel, [](int64_t size) { return size > 1; }) < 2) {
    return std::nullopt;
  }
  Handle pooled = pool.input(0);
  for (size_t axis = 0; axis < kernel.size(); ++axis) {
    Attributes attributes;
    for (const char* name : {"kernel_shape", "strides", "dilations"}) {
      Integers own(kernel.size(), 1);
      own[axis] = pool.attribute<Integers>(name)[axis];
      attributes[name] = own;
    }
    pooled = call(pool.node().op->name(), {pooled}, attributes);
  }
  return pooled;
}

}  // namespace frit::ops
