// Adds the operators of this folder to a registry. Each file has one function that adds the file's
// own operators.
#include "graph/registry.h"

namespace frit::ops {

void add_bit_packing(graph::Registry& registry);
void add_block_products(graph::Registry& registry);
void add_byte_convolution(graph::Registry& registry);
void add_byte_product(graph::Registry& registry);
void add_dequantize_packed(graph::Registry& registry);
void add_quantization(graph::Registry& registry);
void add_quantized_products(graph::Registry& registry);
void add_words(graph::Registry& registry);

void add_quantized_family(graph::Registry& registry) {
  add_bit_packing(registry);
  add_block_products(registry);
  add_byte_convolution(registry);
  add_byte_product(registry);
  add_dequantize_packed(registry);
  add_quantization(registry);
  add_quantized_products(registry);
  add_words(registry);
}

}  // namespace frit::ops
