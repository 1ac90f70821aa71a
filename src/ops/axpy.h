// The operator frit.Axpy, which is registered with the arithmetic.
#pragma once

#include "graph/registry.h"

namespace frit::ops {

void add_axpy(graph::Registry& registry);

}  // namespace frit::ops
