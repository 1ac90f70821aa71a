// Adds the operators of this folder to a registry. Each file has one function that adds the file's
// own operators.
#include "graph/registry.h"

namespace frit::ops {

void add_activations(graph::Registry& registry);
void add_arithmetic(graph::Registry& registry);
void add_axpy(graph::Registry& registry);
void add_bits(graph::Registry& registry);
void add_logic(graph::Registry& registry);
void add_trigonometry(graph::Registry& registry);
void add_narrow(graph::Registry& registry);

void add_elementwise_family(graph::Registry& registry) {
  add_activations(registry);
  add_arithmetic(registry);
  add_axpy(registry);
  add_bits(registry);
  add_logic(registry);
  add_trigonometry(registry);
  add_narrow(registry);
}

}  // namespace frit::ops
