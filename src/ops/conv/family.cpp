// Adds the operators of this folder to a registry. Each file has one function that adds the file's
// own operators.
#include "graph/registry.h"

namespace frit::ops {

void add_causal_conv(graph::Registry& registry);
void add_conv(graph::Registry& registry);
void add_conv2d(graph::Registry& registry);
void add_conv_transpose(graph::Registry& registry);
void add_deform_conv(graph::Registry& registry);
void add_pools(graph::Registry& registry);
void add_winograd(graph::Registry& registry);

void add_conv_family(graph::Registry& registry) {
  add_causal_conv(registry);
  add_conv(registry);
  add_conv2d(registry);
  add_conv_transpose(registry);
  add_deform_conv(registry);
  add_pools(registry);
  add_winograd(registry);
}

}  // namespace frit::ops
