// Adds the operators of this folder to a registry. Each file has one function that adds the file's
// own operators.
#include "graph/registry.h"

namespace frit::ops {

void add_nms(graph::Registry& registry);
void add_resample(graph::Registry& registry);
void add_resize(graph::Registry& registry);
void add_roi(graph::Registry& registry);
void add_sampling(graph::Registry& registry);

void add_image_family(graph::Registry& registry) {
  add_nms(registry);
  add_resample(registry);
  add_resize(registry);
  add_roi(registry);
  add_sampling(registry);
}

}  // namespace frit::ops
