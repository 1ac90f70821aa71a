#include "driver/demands.h"

#include <algorithm>
#include <numeric>

#include "base/ranges.h"
#include "jit/store/variants.h"

namespace frit::driver {
namespace {

OutputSet all_outputs(const jit::Module& module) {
  OutputSet all(module.main().source().outputs.size());
  std::iota(all.begin(), all.end(), 0);
  return all;
}

std::unique_ptr<jit::Function> pruned_function(jit::Module& module, const OutputSet& outputs) {
  const graph::Graph& source = module.main().source();
  if (outputs.size() == source.outputs.size()) return nullptr;
  return std::make_unique<jit::Function>(
      std::make_shared<const graph::Graph>(pruned(source, outputs)), module, jit::Function::kMain);
}

}  // namespace

Demand::Demand(const graph::Draft& draft, jit::Module& module, OutputSet outputs)
    : module_(module),
      outputs_(std::move(outputs)),
      pruned_(pruned_function(module, outputs_)),
      declared_(graph::declarations(function().source().outputs)),
      overrides_(draft, module, outputs_) {}

std::vector<int> Demand::positions(std::span<const int> chosen) const {
  return map_to_vector(chosen, [&](int output) {
    return static_cast<int>(std::ranges::lower_bound(outputs_, output) - outputs_.begin());
  });
}

bool Demand::has_compiled() {
  return !function().variants().empty() || !overrides_.compiled_entries().empty();
}

jit::StoredDemand Demand::record() {
  return {outputs_, jit::record_variants(function(), *module_.resources().constants),
          overrides_.record()};
}

Demands::Demands(const graph::Draft& draft, jit::Module& module)
    : draft_(draft),
      module_(module),
      whole_(std::make_shared<Demand>(draft, module, all_outputs(module))) {}

DemandPtr Demands::select(std::span<const int> chosen) {
  if (std::ranges::equal(chosen, whole_->outputs())) return whole_;
  OutputSet outputs(chosen.begin(), chosen.end());
  std::ranges::sort(outputs);
  outputs.erase(std::ranges::unique(outputs).begin(), outputs.end());
  if (outputs == whole_->outputs()) return whole_;

  std::unique_lock lock(mutex_);
  if (DemandPtr demand = find(outputs)) return demand;
  lock.unlock();
  return add(outputs);
}

std::vector<DemandPtr> Demands::list() const {
  const std::scoped_lock lock(mutex_);
  std::vector demands{whole_};
  std::ranges::copy_if(partial_, std::back_inserter(demands), &Demand::has_compiled);
  return demands;
}

void Demands::restore(const jit::StoredModel& stored, std::span<const ConstantPtr> own) {
  whole_->overrides().restore(stored.whole.overrides, own);
  for (const auto& [outputs, functions, overrides] : stored.partial) {
    Demand& demand = *partial_.emplace_back(std::make_shared<Demand>(draft_, module_, outputs));
    module_.restore(demand.function(),
                    jit::recall_variants(functions, own, *module_.resources().constants));
    demand.overrides().restore(overrides, own);
  }
}

// Null if the set is new and there is a place for it. A model with n outputs has 2^n sets, so
// evicting could compile without end. Once the places are taken, a new set therefore gets the
// smallest demand that includes it. A demand that has not compiled gives up its place, so that an
// invalid call takes none.
DemandPtr Demands::find(const OutputSet& outputs) {
  const auto found = std::ranges::find(partial_, outputs, &Demand::outputs);
  if (found != partial_.end()) return *found;
  std::erase_if(partial_, [](const DemandPtr& demand) {
    return demand.use_count() == 1 && !demand->has_compiled();
  });
  if (count_of(partial_) < module_.options().max_variants) return nullptr;
  DemandPtr smallest = whole_;
  for (const DemandPtr& demand : partial_) {
    const OutputSet& others = demand->outputs();
    if (others.size() < smallest->outputs().size() && std::ranges::includes(others, outputs)) {
      smallest = demand;
    }
  }
  return smallest;
}

DemandPtr Demands::add(const OutputSet& outputs) {
  const auto made = std::make_shared<Demand>(draft_, module_, outputs);
  const std::scoped_lock lock(mutex_);
  if (DemandPtr rival = find(outputs)) return rival;
  return partial_.emplace_back(made);
}

}  // namespace frit::driver
