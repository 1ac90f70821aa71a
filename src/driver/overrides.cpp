#include "driver/overrides.h"

#include <algorithm>
#include <ranges>

#include "base/ranges.h"
#include "base/text.h"
#include "driver/input_checks.h"
#include "graph/digest.h"
#include "jit/store/variants.h"
#include "ops/ops.h"
#include "tensor/tensor.h"

namespace frit::driver {

using graph::Draft;

namespace {

bool has_compiled(const Overrides::EntryPtr& entry) { return !entry->function->variants().empty(); }

}  // namespace

containers::TensorGraph source_with_defaults(const Draft& draft, const InputSet& replaced) {
  const std::vector<Draft::Port>& inputs = draft.scopes[Draft::kOutermost].inputs;
  if (std::ranges::none_of(inputs, &Draft::Port::has_default)) {
    return containers::to_tensor_graph(draft, ops::registry());
  }
  Draft bound = draft;
  bound.scopes[Draft::kOutermost].inputs.clear();
  for (int i = 0; i < count_of(inputs); ++i) {
    if (inputs[i].has_default() && !replaced.contains(i)) {
      bound.values[inputs[i].value] = draft.values[inputs[i].default_value];
    } else {
      bound.scopes[Draft::kOutermost].inputs.push_back(inputs[i]);
    }
  }
  return containers::to_tensor_graph(bound, ops::registry());
}

Overrides::Overrides(const Draft& draft, jit::Module& module, OutputSet outputs)
    : draft_(draft), module_(module), outputs_(std::move(outputs)) {
  for (int i = 0; i < count_of(draft.scopes[Draft::kOutermost].inputs); ++i) {
    if (!port(i).has_default()) continue;
    declared_.push_back(port(i).declared);
    positions_.emplace(port(i).declared.name, i);
  }
}

Overrides::EntryPtr Overrides::select(const Inputs& given) {
  InputSet replaced;
  for (const auto& [name, tensor] : given) {
    const auto found = positions_.find(name);
    if (found != positions_.end()) replaced.insert(found->second);
  }
  const size_t required = module_.main().source().inputs.size();
  if (given.size() > replaced.size() + required) expect_known(given);
  if (replaced.empty()) return nullptr;

  std::list<EntryPtr> surplus;  // destroyed after the lock is released
  std::unique_lock lock(mutex_);
  surplus = take_surplus();
  if (EntryPtr entry = find(replaced)) return entry;
  if (std::ranges::count_if(entries_, has_compiled) >= module_.options().max_variants) {
    replaced = widened(std::move(replaced));
  }
  if (EntryPtr entry = find(replaced)) return entry;
  lock.unlock();
  return add(std::move(replaced));
}

std::vector<Tensor> Overrides::arguments(const Entry& entry, Inputs given) const {
  for (const int position : entry.replaced) {
    const std::string& name = port(position).declared.name;
    if (given.contains(name)) continue;
    const Constant& value = default_of(position);
    const Memory memory = value.data();
    given.emplace(name, value.dtype() == DType::kString
                            ? value.to_tensor()
                            : Tensor(value.dtype(), value.shape(), memory.get(), {}, memory));
  }
  return checked_inputs(entry.inputs, given);
}

std::vector<Overrides::EntryPtr> Overrides::compiled_entries() const {
  const std::scoped_lock lock(mutex_);
  std::vector<EntryPtr> compiled;
  std::ranges::copy_if(entries_, std::back_inserter(compiled), has_compiled);
  return compiled;
}

std::string Overrides::describe(const Entry& entry) const {
  return join(entry.replaced, ", ",
              [&](int position) { return in_quotes(port(position).declared.name); });
}

std::vector<jit::StoredOverride> Overrides::record() const {
  std::vector<jit::StoredOverride> records;
  for (const EntryPtr& entry : compiled_entries()) {
    records.push_back(
        {map_to_vector(entry->replaced, [&](int position) { return port(position).declared.name; }),
         graph::digest(entry->function->source()),
         jit::record_variants(*entry->function, *module_.resources().constants)});
  }
  return records;
}

void Overrides::restore(std::span<const jit::StoredOverride> records,
                        std::span<const ConstantPtr> own) {
  for (const auto& [names, source, functions] : std::views::reverse(records)) {
    InputSet replaced;
    for (const auto& [name, position] : positions_) {
      if (contains(names, name)) replaced.insert(position);
    }
    if (replaced.size() != names.size()) continue;
    jit::Function& function = *add(std::move(replaced))->function;
    if (graph::digest(function.source()) != source) continue;
    module_.restore(function, jit::recall_variants(functions, own, *module_.resources().constants));
  }
}

const Draft::Port& Overrides::port(int position) const {
  return draft_.scopes[Draft::kOutermost].inputs[position];
}

const Constant& Overrides::default_of(int position) const {
  return *draft_.values[port(position).default_value].type.constant;
}

bool Overrides::is_small(int position) const {
  return byte_count(default_of(position).dtype(), default_of(position).shape()) < kWeightBytes;
}

// The message lists the inputs that have a default too, since the call may have misspelt such an
// input's name.
void Overrides::expect_known(const Inputs& given) const {
  std::vector<TensorInfo> all = graph::declarations(module_.main().source().inputs);
  all.insert(all.end(), declared_.begin(), declared_.end());
  for (const auto& [name, tensor] : given) position_of(all, name, "input");
}

// An entry takes a place only once it has compiled, so an invalid call evicts nothing.
std::list<Overrides::EntryPtr> Overrides::take_surplus() {
  std::list<EntryPtr> surplus;
  if (count_of(entries_) <= module_.options().max_variants) return surplus;
  int kept = 0;
  for (auto next = entries_.begin(); next != entries_.end();) {
    const auto entry = next++;
    const bool is_in_use = entry->use_count() > 1;
    const bool stays = has_compiled(*entry) ? ++kept <= module_.options().max_variants : is_in_use;
    if (!stays) surplus.splice(surplus.end(), entries_, entry);
  }
  return surplus;
}

// Small defaults fuse into kernels, so their subsets could ask for new code without end. Once the
// entries are full, a new entry therefore takes as inputs all the small defaults that have ever
// been replaced. That set only grows, which ends the compiling. A weight never joins the set, since
// the weight would have to be unpacked. Nor do the defaults of an entry that has not compiled,
// which could make other calls fail.
InputSet Overrides::widened(InputSet replaced) {
  for (const EntryPtr& entry : entries_) {
    if (!has_compiled(entry)) continue;
    for (const int position : entry->replaced) {
      if (is_small(position)) small_replaced_.insert(position);
    }
  }
  replaced.insert(small_replaced_.begin(), small_replaced_.end());
  return replaced;
}

Overrides::EntryPtr Overrides::find(const InputSet& replaced) {
  const auto found = std::ranges::find(entries_, replaced, &Entry::replaced);
  if (found == entries_.end()) return nullptr;
  entries_.splice(entries_.begin(), entries_, found);
  return *found;
}

Overrides::EntryPtr Overrides::add(InputSet replaced) {
  const auto source = std::make_shared<const graph::Graph>(
      pruned(source_with_defaults(draft_, replaced).graph, outputs_));
  EntryPtr made = std::make_shared<const Entry>(
      Entry{.replaced = std::move(replaced),
            .inputs = graph::declarations(source->inputs),
            .function = std::make_shared<jit::Function>(source, module_, jit::Function::kMain)});
  const std::scoped_lock lock(mutex_);
  if (EntryPtr rival = find(made->replaced)) return rival;
  entries_.push_front(made);
  return made;
}

}  // namespace frit::driver
