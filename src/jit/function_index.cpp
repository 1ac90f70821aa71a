#include "jit/function_index.h"

#include "base/ranges.h"

namespace frit::jit {
namespace {

const Function& callee(const Variant& caller, int position) {
  return dynamic_cast<const Function&>(*caller.program.callees()[position]);
}

}  // namespace

FunctionIndex::FunctionIndex(const Function& main) {
  add(main, "the model");
  for (size_t next = 0; next < entries_.size(); ++next) {
    for (const VariantPtr& variant : std::vector(entries_[next].variants)) {
      for (int i = 0; i < count_of(variant->compiled.subgraphs); ++i) {
        add(callee(*variant, i), variant->compiled.subgraphs[i].role);
      }
    }
  }
}

int FunctionIndex::number(const Variant& caller, const exec::HostStep::Body& body) const {
  return number(callee(caller, body.function));
}

void FunctionIndex::add(const Function& function, const std::string& role) {
  if (!numbers_.try_emplace(&function, count_of(entries_)).second) return;
  entries_.push_back({&function, role, function.variants()});
}

}  // namespace frit::jit
