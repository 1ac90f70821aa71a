#include "driver/module.h"

#include "base/ranges.h"
#include "base/tensor.h"
#include "graph/digest.h"
#include "graph/formulas.h"
#include "runtime/float_mode.h"
#include "runtime/profiler.h"

namespace frit::driver {
namespace {

// Returns how many it copied.
int64_t make_dense(std::vector<Tensor>& tensors, int64_t most_elements = INT64_MAX) {
  int64_t copies = 0;
  for (Tensor& tensor : tensors) {
    if (is_dense(tensor) || tensor.size() > most_elements) continue;
    tensor = dense_copy(tensor);
    ++copies;
  }
  return copies;
}

}  // namespace

Module::Module(graph::Graph source, Options options, std::shared_ptr<runtime::Target> target)
    : options_(std::move(options)),
      target_(std::move(target)),
      resources_{.threads = options_.threads},
      main_(std::make_shared<const graph::Graph>(std::move(source)), *this, /*is_inner=*/false) {
  main_.compile_ahead();
}

runtime::Outcome Module::run(std::vector<Tensor> inputs) {
  return run(std::move(inputs), Draws(options_.seed, calls_++));
}

runtime::Outcome Module::run(std::vector<Tensor> inputs, const Draws& draws,
                             runtime::Profiler* profiler) {
  const int64_t copies = make_dense(inputs);
  runtime::Outcome outcome;
  try {
    const int count = count_of(main_.source().outputs);
    outcome = runtime::run_to_end(main_, resources_, inputs, count, draws, profiler);
  } catch (const runtime::GaveUp&) {
    outcome = fallback().run(std::move(inputs), draws, profiler);
  }
  outcome.launches += copies;
  return outcome;
}

std::vector<ProfiledStep> Module::profile(std::vector<Tensor> inputs) {
  runtime::Profiler profiler;
  run(std::move(inputs), Draws(options_.seed, calls_.load()), &profiler);
  return profiler.take_steps();
}

Module& Module::fallback() {
  const std::scoped_lock lock(fallback_mutex_);
  if (!fallback_) {
    Options options = options_;
    options.disable_passes.emplace_back(kChooseAlgorithms);
    fallback_ = std::make_unique<Module>(main_.source(), std::move(options), target_);
    count_compilation();
  }
  return *fallback_;
}

void Module::prepare(std::vector<Tensor> inputs) {
  const runtime::StandardFloatMode mode;
  make_dense(inputs, graph::kMaxReadElements);
  Reading reading;
  const VariantPtr variant = main_.select({.inputs = map_to_vector(inputs, view_of)}, reading);
  if (!variant->program.callees().empty())
    run(std::move(inputs), Draws(options_.seed, calls_.load()));
}

std::shared_ptr<Function> Module::function_for(const std::shared_ptr<const graph::Graph>& body,
                                               std::shared_ptr<Generation> generation) {
  const Digest key = graph::digest(*body);
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<Function> function = inner_[key].lock();
  if (function) return function;
  std::erase_if(inner_, [](const auto& entry) { return entry.second.expired(); });
  function = std::make_shared<Function>(body, *this, /*is_inner=*/true, std::move(generation));
  inner_[key] = function;
  return function;
}

}  // namespace frit::driver
