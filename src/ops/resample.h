// The primitives that Resize applies to one axis at a time.
#pragma once

#include "graph/registry.h"

namespace frit::ops {

void add_resample(graph::Registry& registry);

}  // namespace frit::ops
