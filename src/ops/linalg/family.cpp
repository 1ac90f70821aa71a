// Adds the operators of this folder to a registry. Each file has one function that adds the file's
// own operators.
#include "graph/registry.h"

namespace frit::ops {

void add_determinant(graph::Registry& registry);
void add_einsum(graph::Registry& registry);
void add_group_tiles(graph::Registry& registry);
void add_grouped_products(graph::Registry& registry);
void add_matmul(graph::Registry& registry);

void add_linalg_family(graph::Registry& registry) {
  add_determinant(registry);
  add_einsum(registry);
  add_group_tiles(registry);
  add_grouped_products(registry);
  add_matmul(registry);
}

}  // namespace frit::ops
