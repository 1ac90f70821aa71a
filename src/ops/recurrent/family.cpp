// Adds the operators of this folder to a registry. Each file has one function for its own.
#include "graph/registry.h"

namespace frit::ops {

void add_recurrent(graph::Registry& registry);

void add_recurrent_family(graph::Registry& registry) { add_recurrent(registry); }

}  // namespace frit::ops
