// The built-in operators.
#pragma once

#include "graph/registry.h"

namespace frit::ops {

/// The process's one registry. The registry starts with the built-in operators, and plugins add
/// more.
graph::Registry& registry();

}  // namespace frit::ops
