// Adds the operators of this folder to a registry. Each file has one function that adds the file's
// own operators.
#include "graph/registry.h"

namespace frit::ops {

void add_compress(graph::Registry& registry);
void add_gather(graph::Registry& registry);
void add_scatter(graph::Registry& registry);
void add_sequence_lengths(graph::Registry& registry);
void add_top_k(graph::Registry& registry);
void add_unique(graph::Registry& registry);

void add_indexing_family(graph::Registry& registry) {
  add_compress(registry);
  add_gather(registry);
  add_scatter(registry);
  add_sequence_lengths(registry);
  add_top_k(registry);
  add_unique(registry);
}

}  // namespace frit::ops
