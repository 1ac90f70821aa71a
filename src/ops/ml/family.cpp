// Adds the operators of this folder to a registry. Each file has one function that adds the file's
// own operators.
#include "graph/registry.h"

namespace frit::ops {

void add_encoders(graph::Registry& registry);
void add_features(graph::Registry& registry);
void add_linear_models(graph::Registry& registry);
void add_maps(graph::Registry& registry);
void add_support_vectors(graph::Registry& registry);
void add_tree_ensembles(graph::Registry& registry);
void add_tree_walk(graph::Registry& registry);

void add_ml_family(graph::Registry& registry) {
  add_encoders(registry);
  add_features(registry);
  add_linear_models(registry);
  add_maps(registry);
  add_support_vectors(registry);
  add_tree_ensembles(registry);
  add_tree_walk(registry);
}

}  // namespace frit::ops
