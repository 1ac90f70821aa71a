// Adds the operators of this folder to a registry. Each file has one function that adds the file's
// own operators.
#include "graph/registry.h"

namespace frit::ops {

void add_recurrent(graph::Registry& registry);

void add_recurrent_family(graph::Registry& registry) { add_recurrent(registry); }

}  // namespace frit::ops
