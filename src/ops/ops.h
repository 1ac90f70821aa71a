// The built-in operators.
#pragma once

#include "graph/registry.h"

namespace frit::ops {

/// The process's one registry. It starts with the built-in operators, and plugins add to it.
graph::Registry& registry();

// One for each file that defines operators.
void add_activations(graph::Registry& registry);
void add_after(graph::Registry& registry);
void add_arithmetic(graph::Registry& registry);
void add_attention(graph::Registry& registry);
void add_axpy(graph::Registry& registry);
void add_bits(graph::Registry& registry);
void add_blocks(graph::Registry& registry);
void add_branches(graph::Registry& registry);
void add_byte_product(graph::Registry& registry);
void add_causal_conv(graph::Registry& registry);
void add_channel_norms(graph::Registry& registry);
void add_concat(graph::Registry& registry);
void add_conv(graph::Registry& registry);
void add_conv2d(graph::Registry& registry);
void add_conv_transpose(graph::Registry& registry);
void add_deform_conv(graph::Registry& registry);
void add_determinant(graph::Registry& registry);
void add_einsum(graph::Registry& registry);
void add_filters(graph::Registry& registry);
void add_fourier(graph::Registry& registry);
void add_gather(graph::Registry& registry);
void add_generators(graph::Registry& registry);
void add_heads(graph::Registry& registry);
void add_histc(graph::Registry& registry);
void add_linear_attention(graph::Registry& registry);
void add_logic(graph::Registry& registry);
void add_loops(graph::Registry& registry);
void add_losses(graph::Registry& registry);
void add_matmul(graph::Registry& registry);
void add_microsoft_activations(graph::Registry& registry);
void add_microsoft_attention(graph::Registry& registry);
void add_microsoft_group_query(graph::Registry& registry);
void add_microsoft_norms(graph::Registry& registry);
void add_microsoft_packed_matmul(graph::Registry& registry);
void add_microsoft_products(graph::Registry& registry);
void add_microsoft_quantized(graph::Registry& registry);
void add_microsoft_quantized_layers(graph::Registry& registry);
void add_microsoft_quantized_products(graph::Registry& registry);
void add_microsoft_rotary(graph::Registry& registry);
void add_normalizations(graph::Registry& registry);
void add_pad(graph::Registry& registry);
void add_patterns(graph::Registry& registry);
void add_pools(graph::Registry& registry);
void add_quantization(graph::Registry& registry);
void add_quantized_products(graph::Registry& registry);
void add_random(graph::Registry& registry);
void add_recurrent(graph::Registry& registry);
void add_reductions(graph::Registry& registry);
void add_regions(graph::Registry& registry);
void add_resample(graph::Registry& registry);
void add_reshapes(graph::Registry& registry);
void add_resize(graph::Registry& registry);
void add_rotary(graph::Registry& registry);
void add_sampling(graph::Registry& registry);
void add_scans(graph::Registry& registry);
void add_scatter(graph::Registry& registry);
void add_sequence_lengths(graph::Registry& registry);
void add_sequences(graph::Registry& registry);
void add_signal_windows(graph::Registry& registry);
void add_slices(graph::Registry& registry);
void add_sorting(graph::Registry& registry);
void add_suppression(graph::Registry& registry);
void add_tensor_scatter(graph::Registry& registry);
void add_trigonometry(graph::Registry& registry);
void add_views(graph::Registry& registry);
void add_winograd(graph::Registry& registry);

}  // namespace frit::ops
