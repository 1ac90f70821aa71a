#include "driver/loaded_model.h"

#include <fmt/core.h>

#include <algorithm>

#include "jit/options.h"
#include "jit/store/variants.h"
#include "os/thread_pool.h"

namespace frit::driver {

LoadedModel::LoadedModel(graph::Draft given, const Options& options)
    : draft(std::move(given)), cache(std::make_shared<Cache>(options.cache_dir)) {
  graph::Graph source = source_with_defaults(draft);
  inputs = graph::declarations(source.inputs);
  outputs = graph::declarations(source.outputs);
  cache_entry = std::make_unique<jit::ModelEntries>(cache, source, options);
  const jit::StoredModel stored = cache_entry->find(options);
  hardware = stored.hardware;
  was_stored = !stored.functions.variants.empty() || !stored.overrides.empty();

  const std::vector<ConstantPtr> own = constants();
  const auto store = std::make_shared<runtime::ConstantStore>(cache);
  module = std::make_unique<jit::Module>(std::move(source), jit::checked_options(options),
                                         hardware.make_target(options.device, cache), store,
                                         jit::recall_variants(stored.functions, own, *store));
  overrides = std::make_unique<Overrides>(draft, *module);
  overrides->restore(stored.overrides, own);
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
    const std::function<std::string(const jit::Function&)>& text_of) const {
  std::string text;
  for (const Overrides::EntryPtr& entry : overrides->compiled_entries()) {
    text += fmt::format("\nfor calls that replace {}:\n{}", overrides->describe(*entry),
                        text_of(*entry->function));
  }
  if (!text.empty() && module->main().variants().empty()) return text.substr(1);
  return text_of(module->main()) + text;
}

}  // namespace frit::driver
