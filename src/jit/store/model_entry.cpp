#include "jit/store/model_entry.h"

#include <algorithm>
#include <set>

#include "base/fail.h"
#include "base/text.h"
#include "graph/digest.h"

namespace frit::jit {
namespace {

// The widest vectors, and then the most features.
auto worth(const cpu::Machine& machine) {
  return std::pair(machine.blocking.lanes, std::ranges::count(machine.features, '+'));
}

}  // namespace

// The graph's digest covers each weight's bytes, wherever they lay. A plan serves any number of
// threads, any seed and any memory limit.
ModelEntry::ModelEntry(std::shared_ptr<Cache> cache, const graph::Graph& source,
                       const Options& options)
    : cache_(std::move(cache)) {
  if (!cache_->holds_models()) return;
  const std::set disabled(options.disable_passes.begin(), options.disable_passes.end());
  group_ = Cache::name(
      "variants", fmt::format("{} {} {} {}", to_string(graph::digest(source)), options.optimize,
                              options.max_variants, join(disabled, ",")));
}

StoredModel ModelEntry::find(const std::string& cpu) const {
  StoredModel wanted{cpu::named_machine(cpu.empty() ? "native" : cpu)};
  if (!cache_->holds_models()) return wanted;
  if (const auto entry = cache_->find(entry_name(wanted.machine))) return decode(*entry);
  if (!cpu.empty()) return wanted;

  std::optional<StoredModel> best;
  for (const std::string& name : cache_->list(group_)) {
    const auto entry = cache_->find(name);
    if (!entry) continue;
    StoredModel other = decode(*entry);
    if (other.machine.runs_here() && (!best || worth(other.machine) > worth(best->machine))) {
      best = std::move(other);
    }
  }
  return std::move(best).value_or(std::move(wanted));
}

void ModelEntry::store(const StoredModel& model) const {
  cache_->expect_all_stored();
  cache_->store(entry_name(model.machine), encode(model));
  cache_->expect_all_stored();
}

std::string ModelEntry::entry_name(const cpu::Machine& machine) const {
  return Cache::name(group_, machine.cpu + " " + machine.features);
}

}  // namespace frit::jit
