// Adds the operators of this folder to a registry. Each file has one function that adds the file's
// own operators.
#include "graph/registry.h"

namespace frit::ops {

void add_copies(graph::Registry& registry);
void add_branches(graph::Registry& registry);
void add_loops(graph::Registry& registry);
void add_sequences(graph::Registry& registry);

void add_control_family(graph::Registry& registry) {
  add_copies(registry);
  add_branches(registry);
  add_loops(registry);
  add_sequences(registry);
}

}  // namespace frit::ops
