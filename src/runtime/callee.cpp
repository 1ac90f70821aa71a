#include "runtime/callee.h"

#include "base/ranges.h"
#include "base/tensor.h"
#include "runtime/float_mode.h"

namespace frit::runtime {

Outcome run_to_end(Callee& function, std::vector<Tensor> inputs, int output_count,
                   std::span<const View> places, Run run) {
  const StandardFloatMode mode;
  run.resources.arenas.tick();
  run.resources.results.tick();
  for (Tensor& input : inputs) {
    if (is_dense(input)) continue;
    // With strides of 0, a small array can stand for any number of elements.
    run.allowance.claim(byte_count(input.dtype(), input.shape()));
    input = dense_copy(input, &run.watch);
    ++run.launches;
  }
  std::vector<Slot> slots = make_slots(output_count, run.results());
  for (size_t i = 0; i < places.size(); ++i) slots[i].offer(places[i]);
  function.activate(run)->call(
      {.inputs = map_to_vector(inputs, view_of), .results = addresses_of(slots)});
  return {map_to_vector(slots, [](const Slot& slot) { return slot.to_tensor(); }), run.launches};
}

}  // namespace frit::runtime
