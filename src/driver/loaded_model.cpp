#include "driver/loaded_model.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "driver/flush_weights.h"
#include "driver/input_checks.h"
#include "driver/output_types.h"
#include "jit/options.h"
#include "jit/store/variants.h"
#include "os/thread_pool.h"

namespace frit::driver {
namespace {

// Empty for the model's own function. `entry` is null if the calls replace no default.
std::string heading_of(Demand& demand, const Overrides::Entry* entry) {
  std::vector<std::string> clauses;
  if (!demand.is_whole()) {
    const std::string names =
        join(demand.declared(), ", ", [](const TensorInfo& info) { return in_quotes(info.name); });
    clauses.push_back(names.empty() ? "ask for no output" : "ask only for " + names);
  }
  if (entry != nullptr) clauses.push_back("replace " + demand.overrides().describe(*entry));
  return clauses.empty() ? "" : fmt::format("for calls that {}:\n", join(clauses, " and "));
}

}  // namespace

LoadedModel::LoadedModel(graph::Draft given, const Options& options)
    : draft(std::move(given)), cache(std::make_shared<Cache>(options.cache_dir)) {
  if (jit::is_enabled(options, jit::kFlushWeights)) flush_weights(draft);
  containers::TensorGraph lowered = source_with_defaults(draft);
  graph::Graph& source = lowered.graph;
  input_containers = std::move(lowered.inputs);
  output_containers = std::move(lowered.outputs);
  inputs = graph::declarations(source.inputs);
  outputs = graph::declarations(source.outputs);
  if (has_untyped_output(draft)) {
    infer_output_dtypes(lowered.draft.value_or(draft), outputs, output_containers);
  }
  lowered.draft.reset();
  cache_entry = std::make_unique<jit::ModelEntries>(cache, source, options);
  const jit::StoredModel stored = cache_entry->find(options);
  hardware = stored.hardware;
  was_stored = !stored.whole.functions.variants.empty() || !stored.whole.overrides.empty() ||
               !stored.partial.empty();

  const std::vector<ConstantPtr> own = constants();
  const auto store = std::make_shared<runtime::ConstantStore>(cache);
  module = std::make_unique<jit::Module>(
      std::move(source), jit::checked_options(options), hardware.make_target(options.device, cache),
      jit::Caches{.constants = store,
                  .plans = {cache, hardware.key()},
                  .variants = jit::recall_variants(stored.whole.functions, own, *store)});
  demands = std::make_unique<Demands>(draft, *module);
  demands->restore(stored, own);
  store->adopt(own, parallel_for_on(module->options().threads));
  // Packing and compiling leave megabytes of holes between the things that stay.
  if (std::ranges::any_of(own,
                          [](const ConstantPtr& each) { return each->size() >= kWeightBytes; })) {
    trim_heap();
  }
}

std::vector<ConstantPtr> LoadedModel::constants() const {
  std::vector<ConstantPtr> found;
  for (const graph::Draft::Value& value : draft.values) {
    if (value.is_constant()) found.push_back(value.type.constant);
  }
  return found;
}

std::string LoadedModel::for_each_function(
    const OutputNames& asked,
    const std::function<std::string(const jit::Function&)>& text_of) const {
  const std::vector<DemandPtr> shown =
      asked ? std::vector{demands->select(chosen_outputs(outputs, asked))} : demands->list();
  Demand& first = *shown.front();
  if (asked && !first.has_compiled()) first.function().compile_ahead();
  std::vector<std::string> texts;
  for (const DemandPtr& demand : shown) {
    if (!demand->function().variants().empty()) {
      texts.push_back(heading_of(*demand, nullptr) + text_of(demand->function()));
    }
    for (const Overrides::EntryPtr& entry : demand->overrides().compiled_entries()) {
      texts.push_back(heading_of(*demand, entry.get()) + text_of(*entry->function));
    }
  }
  return texts.empty() ? text_of(first.function()) : join(texts, "\n");
}

}  // namespace frit::driver
