// Adds the operators of this folder to a registry. Each file has one function that adds the file's
// own operators.
#include "graph/registry.h"

namespace frit::ops {

void add_channel_norms(graph::Registry& registry);
void add_histc(graph::Registry& registry);
void add_histc_primitives(graph::Registry& registry);
void add_losses(graph::Registry& registry);
void add_normalizations(graph::Registry& registry);
void add_reductions(graph::Registry& registry);
void add_scans(graph::Registry& registry);

void add_reduce_family(graph::Registry& registry) {
  add_channel_norms(registry);
  add_histc(registry);
  add_histc_primitives(registry);
  add_losses(registry);
  add_normalizations(registry);
  add_reductions(registry);
  add_scans(registry);
}

}  // namespace frit::ops
