// The built-in operators.
#pragma once

#include "graph/registry.h"

namespace frit::ops {

/// The process's one registry. It starts with the built-in operators, and plugins add to it.
graph::Registry& registry();

}  // namespace frit::ops
