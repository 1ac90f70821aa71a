// The operator frit.Conv2D, which is registered with the convolutions.
#pragma once

#include "graph/registry.h"

namespace frit::ops {

void add_conv2d(graph::Registry& registry);

}  // namespace frit::ops
