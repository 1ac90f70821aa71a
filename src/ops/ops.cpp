#include "ops/ops.h"

namespace frit::ops {

graph::Registry& registry() {
  // Never destroyed: a definition may hold code of a plugin or of Python, which may go first.
  static graph::Registry* const kRegistry = [] {
    auto* built = new graph::Registry;
    for (const auto add :
         {add_activations, add_after,       add_arithmetic,     add_branches,   add_concat,
          add_conv,        add_filters,     add_gather,         add_generators, add_logic,
          add_loops,       add_matmul,      add_normalizations, add_pad,        add_patterns,
          add_pools,       add_recurrent,   add_reductions,     add_reshapes,   add_slices,
          add_sorting,     add_suppression, add_views}) {
      add(*built);
    }
    return built;
  }();
  return *kRegistry;
}

}  // namespace frit::ops
