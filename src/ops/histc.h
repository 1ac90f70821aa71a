// The operator frit.Histc, which is registered with the reductions.
#pragma once

#include "graph/registry.h"

namespace frit::ops {

void add_histc(graph::Registry& registry);

}  // namespace frit::ops
