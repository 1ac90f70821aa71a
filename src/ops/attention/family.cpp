// Adds the operators of this folder to a registry. Each file has one function that adds the file's
// own operators.
#include "graph/registry.h"

namespace frit::ops {

void add_attention(graph::Registry& registry);
void add_heads(graph::Registry& registry);
void add_linear_attention(graph::Registry& registry);
void add_rotary(graph::Registry& registry);
void add_tensor_scatter(graph::Registry& registry);
void add_flex_attention(graph::Registry& registry);

void add_attention_family(graph::Registry& registry) {
  add_attention(registry);
  add_heads(registry);
  add_linear_attention(registry);
  add_rotary(registry);
  add_tensor_scatter(registry);
  add_flex_attention(registry);
}

}  // namespace frit::ops
