#include "runtime/call.h"

#include "base/ranges.h"
#include "os/float_mode.h"
#include "tensor/tensor.h"

namespace frit::runtime {

Outcome run_to_end(Callee& function, std::vector<Tensor> inputs, int output_count,
                   std::span<const View> places, Run run) {
  const StandardFloatMode mode;
  run.resources.arenas.tick();
  run.resources.results.tick();
  Poller poller(run.cancellation);
  for (Tensor& input : inputs) {
    if (is_dense(input)) continue;
    // With strides of 0, a small array can stand for any number of elements.
    run.budget.claim(byte_count(input.dtype(), input.shape()));
    input = dense_copy(input, &poller);
    ++run.launches;
  }
  std::vector<ResultBuffer> buffers = make_result_buffers(output_count, run.results());
  for (size_t i = 0; i < places.size(); ++i) buffers[i].offer(places[i]);
  function.invoke(run)->call(
      {.inputs = map_to_vector(inputs, view_of), .results = addresses_of(buffers)});
  return {map_to_vector(buffers, [](const ResultBuffer& buffer) { return buffer.to_tensor(); }),
          run.launches};
}

}  // namespace frit::runtime
