#include "jit/module.h"

#include "base/ranges.h"
#include "graph/digest.h"
#include "graph/formulas.h"
#include "jit/options.h"
#include "os/float_mode.h"
#include "os/quotas.h"
#include "tensor/tensor.h"

namespace frit::jit {
namespace {

VariantPtr select_variant(Module::Call& call, GuardState& guards) {
  const FloatMode mode;
  for (Tensor& input : call.inputs) {
    if (input.size() <= graph::kMaxReadElements && !is_dense(input)) input = dense_copy(input);
  }
  Cancellation cancellation;
  return call.function.select({.inputs = map_to_vector(call.inputs, view_of)}, guards,
                              cancellation);
}

}  // namespace

Module::Module(graph::Graph source, Options options, std::shared_ptr<target::Target> target,
               Caches caches)
    : options_(std::move(options)),
      target_(std::move(target)),
      resources_{.device = target_->device(),
                 .threads = options_.threads,
                 .memory_limit = options_.memory_limit,
                 .host_memory_limit = options_.device.is_host()
                                          ? options_.memory_limit
                                          : std::min(options_.memory_limit, usable_memory_bytes()),
                 .constants = std::move(caches.constants),
                 .defers_constants = !options_.require_device,
                 .subnormals = subnormals_of(options_)},
      plans_(std::move(caches.plans)),
      main_(std::make_shared<const graph::Graph>(std::move(source)), *this, Function::kMain) {
  if (options_.require_device) resources_.device->expect_present();
  restore(main_, std::move(caches.variants));
  main_.compile_ahead();
}

runtime::Outcome Module::run(std::vector<Tensor> inputs, const RandomKeys& random_keys) {
  Cancellation cancellation;
  return run({main_, std::move(inputs), random_keys}, {}, cancellation);
}

runtime::Outcome Module::run(Call call, const runtime::Destinations& destinations,
                             Cancellation& cancellation, runtime::Profiler* profiler) {
  const runtime::QueuePtr queue = resources_.device->open_queue({});
  runtime::Run run{resources_,       *queue,   cancellation,
                   call.random_keys, profiler, &call.function.strings()};
  run.budget.claim(call.copied_bytes);
  return runtime::run_to_end(call.function, std::move(call.inputs),
                             count_of(call.function.source().outputs), destinations, run);
}

std::vector<runtime::Profiler::Visit> Module::profile(const Call& call) {
  runtime::Profiler profiler;
  Cancellation cancellation;
  run(call, {.grows_caches = true}, cancellation, &profiler);
  return profiler.take_visits();
}

void Module::restore(Function& function, RecalledVariants recalled) {
  recalled_ = std::move(recalled);
  give_recalled_variants(function);
  recalled_.clear();
}

void Module::give_recalled_variants(Function& function) {
  if (auto entry = recalled_.extract(function.identity())) {
    function.restore(std::move(entry.mapped()));
  }
}

void Module::prepare(Call call) {
  GuardState guards;
  const VariantPtr variant = select_variant(call, guards);
  Cancellation cancellation;
  if (variant->program.callees().empty() || !resources_.device->is_present()) return;
  run(std::move(call), {}, cancellation);
}

std::shared_ptr<Function> Module::function_for(const std::shared_ptr<const graph::Graph>& body,
                                               std::shared_ptr<VariantCounter> variant_counter) {
  const Digest key = graph::digest(*body);
  std::unique_lock lock(mutex_);
  std::shared_ptr<Function> function = inner_[key].lock();
  if (function) return function;
  std::erase_if(inner_, [](const auto& entry) { return entry.second.expired(); });
  function = std::make_shared<Function>(body, *this, key, std::move(variant_counter));
  inner_[key] = function;
  lock.unlock();
  give_recalled_variants(*function);
  return function;
}

std::vector<std::optional<std::vector<int64_t>>> output_shapes(Module::Call call) {
  GuardState guards;
  const VariantPtr variant = select_variant(call, guards);
  const exec::ExecutionPlan& plan = variant->compiled.plan;
  // The plan's output is a cache's buffer, of which the caller gets the entries in use.
  for (const exec::HostStep& step : plan.host_steps) {
    if (const auto* cache = std::get_if<exec::WriteCache>(&step.action)) {
      guards.sizes.set(cache->present.capacity, sym::evaluate(cache->present.length, guards.sizes));
    }
  }
  return map_to_vector(plan.outputs, [&](int id) -> std::optional<std::vector<int64_t>> {
    if (plan.arrays[id].is_dynamically_typed) return std::nullopt;
    return map_to_vector(plan.arrays[id].shape,
                         [&](const sym::Expr& size) { return sym::evaluate(size, guards.sizes); });
  });
}

}  // namespace frit::jit
