// The parts of `add_microsoft_quantized` that have files of their own.
#pragma once

#include "graph/registry.h"

namespace frit::ops {

void add_microsoft_packed_matmul(graph::Registry& registry);
void add_microsoft_quantized_products(graph::Registry& registry);

}  // namespace frit::ops
