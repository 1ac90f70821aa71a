// Adds the operators of this folder to a registry. Each file has one function that adds the file's
// own operators.
#include "graph/registry.h"

namespace frit::ops {

void add_microsoft_activations(graph::Registry& registry);
void add_microsoft_attention(graph::Registry& registry);
void add_microsoft_channels_last(graph::Registry& registry);
void add_microsoft_classical(graph::Registry& registry);
void add_microsoft_expert_routing(graph::Registry& registry);
void add_microsoft_experts(graph::Registry& registry);
void add_microsoft_gates(graph::Registry& registry);
void add_microsoft_gather_quantized(graph::Registry& registry);
void add_microsoft_group_query(graph::Registry& registry);
void add_microsoft_matmul_bnb4(graph::Registry& registry);
void add_microsoft_matmul_nbits(graph::Registry& registry);
void add_microsoft_multimodal_rotary(graph::Registry& registry);
void add_microsoft_norms(graph::Registry& registry);
void add_microsoft_packed_weights(graph::Registry& registry);
void add_microsoft_products(graph::Registry& registry);
void add_microsoft_quantized(graph::Registry& registry);
void add_microsoft_quantized_layers(graph::Registry& registry);
void add_microsoft_quantized_products(graph::Registry& registry);
void add_microsoft_rotary(graph::Registry& registry);
void add_microsoft_stateful(graph::Registry& registry);

void add_microsoft_family(graph::Registry& registry) {
  add_microsoft_activations(registry);
  add_microsoft_attention(registry);
  add_microsoft_channels_last(registry);
  add_microsoft_classical(registry);
  add_microsoft_expert_routing(registry);
  add_microsoft_experts(registry);
  add_microsoft_gates(registry);
  add_microsoft_gather_quantized(registry);
  add_microsoft_group_query(registry);
  add_microsoft_matmul_bnb4(registry);
  add_microsoft_matmul_nbits(registry);
  add_microsoft_multimodal_rotary(registry);
  add_microsoft_norms(registry);
  add_microsoft_packed_weights(registry);
  add_microsoft_products(registry);
  add_microsoft_quantized(registry);
  add_microsoft_quantized_layers(registry);
  add_microsoft_quantized_products(registry);
  add_microsoft_rotary(registry);
  add_microsoft_stateful(registry);
}

}  // namespace frit::ops
