// What convolution and pooling share: a window that slides over [batch, channels, space...]. The
// primitives of both know no padding: the decomposition pads first, and fusion decides what the
// padding costs.
#pragma once

#include "ops/common.h"

namespace frit::ops {

/// A sliding window. Each field has one entry for each spatial axis.
struct Window {
  Shape kernel;
  Integers strides;
  Integers dilations;

  /// How much of the input one window covers on a spatial axis.
  Expr span(int axis) const { return ((kernel[axis] - 1) * dilations[axis]) + 1; }
  /// The shape of the result for an input that is already padded. The channels are the input's.
  Shape result_shape(const Inference& call, Shape input) const;
  /// The element of the input that `tap` of the window for the result's `index` reads.
  Index source_index(Index index, std::span<const Expr> tap) const;
};

/// The amounts of padding. Each field has one entry for each axis of the input.
struct Padding {
  Shape before;
  Shape after;
};

/// A value check for an operator on [batch, channels, space...]: refuses any other stated layout.
void check_channels_first(const graph::Call& call);

/// Adds the attributes that `read_window` and `read_padding` use, and the check
/// `check_channels_first`.
OpDef with_window_attributes(OpDef definition);

/// An attribute with `count` entries, none below `least`. Without the attribute, each entry is
/// `least`.
Integers per_axis(const graph::Call& call, const std::string& name, size_t count, int64_t least);

/// The sizes as users write them, such as "3x3". An unknown size is "?".
std::string kernel_text(const Shape& kernel);

Window read_window(const graph::Call& call, Shape kernel);
/// The window of a filter whose kernel follows two axes of channels.
Window filter_window(const graph::Call& call, const Shape& filter);
/// Requires that the filter's kernel is the attribute "kernel_shape", if that attribute is given.
void require_kernel_shape(const Inference& call, const Window& window);
Padding read_padding(const graph::Call& call, const Window& window);

}  // namespace frit::ops
