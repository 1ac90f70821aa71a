#include "ops/ops.h"

#include "base/locks.h"

namespace frit::ops {
namespace {

void add_built_in(graph::Registry& registry) {
  add_activations(registry);
  add_after(registry);
  add_arithmetic(registry);
  add_attention(registry);
  add_axpy(registry);
  add_bits(registry);
  add_blocks(registry);
  add_branches(registry);
  add_byte_product(registry);
  add_causal_conv(registry);
  add_channel_norms(registry);
  add_concat(registry);
  add_conv(registry);
  add_conv2d(registry);
  add_conv_transpose(registry);
  add_deform_conv(registry);
  add_determinant(registry);
  add_einsum(registry);
  add_filters(registry);
  add_fourier(registry);
  add_gather(registry);
  add_generators(registry);
  add_heads(registry);
  add_histc(registry);
  add_linear_attention(registry);
  add_logic(registry);
  add_loops(registry);
  add_losses(registry);
  add_matmul(registry);
  add_microsoft_activations(registry);
  add_microsoft_attention(registry);
  add_microsoft_group_query(registry);
  add_microsoft_norms(registry);
  add_microsoft_packed_matmul(registry);
  add_microsoft_products(registry);
  add_microsoft_quantized(registry);
  add_microsoft_quantized_layers(registry);
  add_microsoft_quantized_products(registry);
  add_microsoft_rotary(registry);
  add_normalizations(registry);
  add_pad(registry);
  add_patterns(registry);
  add_pools(registry);
  add_quantization(registry);
  add_quantized_products(registry);
  add_random(registry);
  add_recurrent(registry);
  add_reductions(registry);
  add_regions(registry);
  add_resample(registry);
  add_reshapes(registry);
  add_resize(registry);
  add_rotary(registry);
  add_sampling(registry);
  add_scans(registry);
  add_scatter(registry);
  add_sequence_lengths(registry);
  add_sequences(registry);
  add_signal_windows(registry);
  add_slices(registry);
  add_sorting(registry);
  add_suppression(registry);
  add_tensor_scatter(registry);
  add_trigonometry(registry);
  add_views(registry);
  add_winograd(registry);
}

}  // namespace

graph::Registry& registry() {
  const ForkDelay delay;
  // Never destroyed: a definition may hold code of a plugin or of Python, which may go first.
  static graph::Registry* const kRegistry = [] {
    auto* built = new graph::Registry;
    add_built_in(*built);
    return built;
  }();
  return *kRegistry;
}

}  // namespace frit::ops
