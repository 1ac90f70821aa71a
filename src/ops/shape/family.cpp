// Adds the operators of this folder to a registry. Each file has one function that adds the file's
// own operators.
#include "graph/registry.h"

namespace frit::ops {

void add_blocks(graph::Registry& registry);
void add_concat(graph::Registry& registry);
void add_generators(graph::Registry& registry);
void add_pad(graph::Registry& registry);
void add_patterns(graph::Registry& registry);
void add_reshapes(graph::Registry& registry);
void add_slices(graph::Registry& registry);
void add_views(graph::Registry& registry);

void add_shape_family(graph::Registry& registry) {
  add_blocks(registry);
  add_concat(registry);
  add_generators(registry);
  add_pad(registry);
  add_patterns(registry);
  add_reshapes(registry);
  add_slices(registry);
  add_views(registry);
}

}  // namespace frit::ops
