#include "ops/ops.h"

namespace frit::ops {

const graph::Registry& builtin() {
  static const graph::Registry kRegistry = [] {
    graph::Registry registry;
    for (const auto add :
         {add_activations, add_arithmetic,     add_branches,   add_concat,   add_conv,
          add_filters,     add_gather,         add_generators, add_logic,    add_loops,
          add_matmul,      add_normalizations, add_pad,        add_patterns, add_pools,
          add_recurrent,   add_reductions,     add_reshapes,   add_slices,   add_sorting,
          add_suppression, add_views}) {
      add(registry);
    }
    return registry;
  }();
  return kRegistry;
}

}  // namespace frit::ops
