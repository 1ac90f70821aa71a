// Images whose channels are their last axis.
#pragma once

#include <functional>

#include "ops/common.h"

namespace frit::ops {

/// The call's other attributes, for the standard operator that the call stands for.
Attributes attributes_without(const Expansion& call, std::string_view name);

/// Gives `compute` the image with its channels after the batch. The result has its channels where
/// the image has them.
Handle with_channels_first(const Expansion& call, Handle image, bool has_channels_last,
                           const std::function<Handle(Handle)>& compute);

}  // namespace frit::ops
