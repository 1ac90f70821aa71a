#include "runtime/callee.h"

#include "base/ranges.h"
#include "runtime/float_mode.h"

namespace frit::runtime {

Outcome run_to_end(Callee& function, Resources& resources, std::span<const Tensor> inputs,
                   int output_count, const Draws& draws, Profiler* profiler) {
  const StandardFloatMode mode;
  resources.arenas.tick();
  resources.results.tick();
  std::vector<Slot> slots(output_count, Slot(resources.results));
  Run run{resources, draws, profiler};
  function.activate(run)->call(
      {.inputs = map_to_vector(inputs, view_of), .results = addresses_of(slots)});
  return {map_to_vector(slots, [](const Slot& slot) { return slot.to_tensor(); }), run.launches};
}

}  // namespace frit::runtime
