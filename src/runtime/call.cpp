#include "runtime/call.h"

#include "base/ranges.h"
#include "os/float_mode.h"
#include "runtime/transfers.h"
#include "tensor/tensor.h"

namespace frit::runtime {
namespace {

void make_dense(std::vector<Tensor>& inputs, Run& run) {
  Poller poller(run.cancellation);
  for (Tensor& input : inputs) {
    if (is_dense(input)) continue;
    // With strides of 0, a small array can stand for any number of elements.
    run.host_memory().budget->claim(byte_count(input.dtype(), input.shape()));
    input = dense_copy(input, &poller);
    ++run.launches;
  }
}

// The inputs as kernels read them. `copies` gets the buffers of the inputs that were elsewhere.
std::vector<View> on_device(std::span<const Tensor> inputs, std::vector<ResultBuffer>& copies,
                            Run& run) {
  return map_to_vector(inputs, [&](const Tensor& input) {
    if (run.is_on_host) return view_of(input);
    if (input.device().is_host()) {
      return upload(view_of(input), copies.emplace_back(run.results()), run);
    }
    run.queue.follow_caller(input.data());
    return view_of(input);
  });
}

// Replaces the outputs that are wanted on the host by their copies, with one wait for all.
void download(std::vector<Tensor>& outputs, const Destinations& destinations, Run& run) {
  std::vector<ResultBuffer> copies =
      make_result_buffers(destinations.downloaded.size(), run.host_results());
  std::vector<Transfer> transfers;
  for (const int i : destinations.downloaded) {
    ResultBuffer& copy = copies[transfers.size()];
    if (!destinations.places.empty()) copy.offer(destinations.places[i]);
    const View output = view_of(outputs[i]);
    transfers.push_back({output.data, copy.resize(output.dtype, output.shape), output.bytes()});
  }
  run.queue.download(transfers);
  for (size_t i = 0; i < copies.size(); ++i) {
    outputs[destinations.downloaded[i]] = copies[i].to_tensor({});
  }
}

}  // namespace

Outcome run_to_end(Callee& function, std::vector<Tensor> inputs, int output_count,
                   const Destinations& destinations, Run& run) {
  const StandardFloatMode mode;
  run.resources.arenas.tick();
  run.resources.results.tick();
  make_dense(inputs, run);
  std::vector<ResultBuffer> buffers = make_result_buffers(output_count, run.results());
  for (int i = 0; i < count_of(destinations.places); ++i) {
    if (destinations.places[i].data == nullptr || contains(destinations.downloaded, i)) continue;
    buffers[i].offer(destinations.places[i]);
    run.queue.follow_caller(destinations.places[i].data);
  }
  std::vector<ResultBuffer> copies;
  try {
    function.invoke(run)->call(
        {.inputs = on_device(inputs, copies, run), .results = addresses_of(buffers)});
  } catch (...) {
    run.queue.wait();  // an earlier kernel's fault is the likelier cause, so it goes first
    throw;
  }
  const frit::Device place = run.resources.device->place();
  std::vector<Tensor> outputs =
      map_to_vector(buffers, [&](const ResultBuffer& buffer) { return buffer.to_tensor(place); });
  destinations.downloaded.empty() ? run.queue.wait() : download(outputs, destinations, run);
  // Short launches do not poll, so the time may have run out during that wait.
  if (!run.is_on_host) run.cancellation.check();
  return {std::move(outputs), run.launches};
}

}  // namespace frit::runtime
