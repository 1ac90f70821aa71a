// Adds the operators of this folder to a registry. Each file has one function for its own.
#include "graph/registry.h"

namespace frit::ops {

void add_fourier(graph::Registry& registry);
void add_signal_windows(graph::Registry& registry);

void add_signal_family(graph::Registry& registry) {
  add_fourier(registry);
  add_signal_windows(registry);
}

}  // namespace frit::ops
