// Adds the operators of this folder to a registry. Each file has one function that adds the file's
// own operators.
#include "graph/registry.h"

namespace frit::ops {

void add_fourier(graph::Registry& registry);
void add_signal_windows(graph::Registry& registry);

void add_signal_family(graph::Registry& registry) {
  add_fourier(registry);
  add_signal_windows(registry);
}

}  // namespace frit::ops
