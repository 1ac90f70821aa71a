#include "ops/ops.h"

#include "os/locks.h"

namespace frit::ops {

// Each folder of operators defines one of these functions.
void add_attention_family(graph::Registry& registry);
void add_control_family(graph::Registry& registry);
void add_conv_family(graph::Registry& registry);
void add_elementwise_family(graph::Registry& registry);
void add_image_family(graph::Registry& registry);
void add_indexing_family(graph::Registry& registry);
void add_linalg_family(graph::Registry& registry);
void add_microsoft_family(graph::Registry& registry);
void add_ml_family(graph::Registry& registry);
void add_quantized_family(graph::Registry& registry);
void add_random_family(graph::Registry& registry);
void add_recurrent_family(graph::Registry& registry);
void add_reduce_family(graph::Registry& registry);
void add_shape_family(graph::Registry& registry);
void add_signal_family(graph::Registry& registry);
void add_text_family(graph::Registry& registry);

namespace {

void add_built_in(graph::Registry& registry) {
  add_attention_family(registry);
  add_control_family(registry);
  add_conv_family(registry);
  add_elementwise_family(registry);
  add_image_family(registry);
  add_indexing_family(registry);
  add_linalg_family(registry);
  add_microsoft_family(registry);
  add_ml_family(registry);
  add_quantized_family(registry);
  add_random_family(registry);
  add_recurrent_family(registry);
  add_reduce_family(registry);
  add_shape_family(registry);
  add_signal_family(registry);
  add_text_family(registry);
}

}  // namespace

graph::Registry& registry() {
  const ForkDelay delay;
  // Never destroyed: a definition may hold code of a plugin or of Python, and that code may be
  // unloaded first.
  static graph::Registry* const kRegistry = [] {
    auto* built = new graph::Registry;
    add_built_in(*built);
    return built;
  }();
  return *kRegistry;
}

}  // namespace frit::ops
