#include "runtime/call.h"

#include "base/ranges.h"
#include "loop/formula.h"
#include "os/float_mode.h"
#include "runtime/cache_placement.h"
#include "runtime/frame.h"
#include "runtime/transfers.h"
#include "tensor/tensor.h"

namespace frit::runtime {
namespace {

// A run's inputs as kernels read them. On the host, a large input with gaps is copied only once the
// variant is known, since the input may be a cache that is read where it lies.
class InputViews {
 public:
  InputViews(std::span<const Tensor> inputs, Run& run)
      : inputs_(inputs), run_(run), views_(map_to_vector(inputs, view_of)) {}

  std::span<const Tensor> tensors() const { return inputs_; }
  std::span<View> views() { return views_; }

  void prepare_for_guards() {
    for (int i = 0; i < count_of(inputs_); ++i) {
      const Tensor& input = inputs_[i];
      if (input.dtype() == DType::kString) {
        for (const std::string_view text : input.strings()) run_.strings.add(text);
      }
      if (!is_dense(input)) {
        with_gaps_.push_back(i);
        if (!run_.is_on_host || input.size() <= loop::kMaxReadElements) make_dense(i);
      }
      if (run_.is_on_host) continue;
      if (input.device().is_host()) {
        views_[i] = upload(views_[i], uploads_.emplace_back(run_.results()), run_);
      } else {
        run_.queue.follow_caller(input.data());
      }
    }
  }

  void prepare_for_kernels(const CachePlacement& caches) {
    for (const int i : with_gaps_) {
      if (caches.reads_in_place(i)) {
        views_[i] = view_of(inputs_[i]);
      } else if (views_[i].data == inputs_[i].data()) {
        make_dense(i);
      }
    }
  }

 private:
  void make_dense(int i) {
    // With strides of 0, a small array can stand for any number of elements.
    run_.host_memory().budget->claim(views_[i].bytes());
    Poller poller(run_.cancellation);
    views_[i].data = view_of(dense_copies_.emplace_back(dense_copy(inputs_[i], &poller))).data;
    ++run_.launches;
  }

  std::span<const Tensor> inputs_;
  Run& run_;
  std::vector<View> views_;
  std::vector<int> with_gaps_;
  std::vector<Tensor> dense_copies_;
  std::vector<ResultBuffer> uploads_;
};

// The caches give up their room if the plan's own arrays would not fit the memory limit with it.
void bind_sizes(const Invocation::Selection& selection, CachePlacement& caches, Run& run) {
  const auto bind = [&] {
    caches.set_capacities(selection.sizes);
    selection.frame.set_sizes(selection.sizes);
  };
  bind();
  if (!caches.takes_room() || run.budget.can_claim(selection.frame.planned_bytes())) return;
  caches.give_up_room();
  bind();
}

// Starts all the function's work, and gives the outputs.
std::vector<Tensor> run_variant(Callee& function, InputViews& inputs,
                                std::vector<ResultBuffer>& results,
                                const Destinations& destinations, Run& run) {
  inputs.prepare_for_guards();
  const std::unique_ptr<Invocation> invocation = function.invoke(run);
  const Invocation::Selection selection = invocation->select({.inputs = inputs.views()});
  CachePlacement caches(selection.frame.plan(), selection.sizes, inputs.tensors(), destinations,
                        run.resources);
  inputs.prepare_for_kernels(caches);
  bind_sizes(selection, caches, run);
  caches.place(inputs.views(), results);
  selection.frame.execute({.inputs = inputs.views(), .results = addresses_of(results)});

  const frit::Device place = run.resources.device->place();
  std::vector<Tensor> outputs =
      map_to_vector(results, [&](const ResultBuffer& buffer) { return buffer.to_tensor(place); });
  caches.hand_over(outputs);
  return outputs;
}

// Replaces the outputs that are wanted on the host by their copies, with one wait for all.
// Strings are always wanted there.
void download(std::vector<Tensor>& outputs, const Destinations& destinations, Run& run) {
  std::vector<int> wanted(destinations.downloaded.begin(), destinations.downloaded.end());
  for (int i = 0; i < count_of(outputs) && !run.is_on_host; ++i) {
    if (outputs[i].dtype() == DType::kString) append_unique(wanted, i);
  }
  if (wanted.empty()) return run.queue.wait();
  std::vector<ResultBuffer> copies = make_result_buffers(wanted.size(), run.host_results());
  std::vector<Transfer> transfers;
  for (const int i : wanted) {
    ResultBuffer& copy = copies[transfers.size()];
    if (!destinations.places.empty()) copy.offer(destinations.places[i]);
    const View output = view_of(outputs[i]);
    transfers.push_back({output.data, copy.resize(output.dtype, output.shape), output.bytes()});
  }
  run.queue.download(transfers);
  for (size_t i = 0; i < copies.size(); ++i) {
    outputs[wanted[i]] = copies[i].to_tensor({});
  }
}

}  // namespace

Outcome run_to_end(Callee& function, std::vector<Tensor> inputs, int output_count,
                   const Destinations& destinations, Run& run) {
  const FloatMode mode;
  run.resources.arenas.tick();
  run.resources.results.tick();
  std::vector<ResultBuffer> buffers = make_result_buffers(output_count, run.results());
  for (int i = 0; i < count_of(destinations.places); ++i) {
    if (!destinations.has_place(i) || contains(destinations.downloaded, i)) continue;
    buffers[i].offer(destinations.places[i]);
    run.queue.follow_caller(destinations.places[i].data);
  }
  InputViews views(inputs, run);
  std::vector<Tensor> outputs;
  try {
    outputs = run_variant(function, views, buffers, destinations, run);
  } catch (...) {
    run.queue.wait();  // an earlier kernel's fault is the likelier cause, so it goes first
    throw;
  }
  download(outputs, destinations, run);
  for (Tensor& output : outputs) {
    if (output.dtype() == DType::kString) output = run.strings.resolve(output);
  }
  // Short launches do not poll, so the time may have run out during that wait.
  if (!run.is_on_host) run.cancellation.check();
  return {std::move(outputs), run.launches};
}

}  // namespace frit::runtime
