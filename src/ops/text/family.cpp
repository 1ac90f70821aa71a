// Adds the operators of this folder to a registry. Each file has one function that adds the file's
// own operators.
#include "graph/registry.h"

namespace frit::ops {

void add_ngrams(graph::Registry& registry);
void add_normalizer(graph::Registry& registry);
void add_regular_expressions(graph::Registry& registry);
void add_string_casts(graph::Registry& registry);
void add_strings(graph::Registry& registry);

void add_text_family(graph::Registry& registry) {
  add_ngrams(registry);
  add_normalizer(registry);
  add_regular_expressions(registry);
  add_string_casts(registry);
  add_strings(registry);
}

}  // namespace frit::ops
