#include "explain/phrases.h"

#include <fmt/core.h>

#include <array>
#include <map>

#include "base/ranges.h"
#include "base/text.h"
#include "loop/printer.h"

namespace frit::explain {

std::vector<int> number_kernels(const exec::ExecutionPlan& plan) {
  std::map<Digest, int> numbers;
  return map_to_vector(plan.launches, [&](const exec::Launch& launch) {
    return numbers.try_emplace(loop::digest(launch.kernel), count_of(numbers)).first->second;
  });
}

std::string types_text(const jit::Variant& variant, const std::vector<int>& arrays) {
  return join(arrays, ", ", [&](int id) {
    const exec::Array& array = variant.compiled.plan.arrays[id];
    if (array.is_dynamically_typed) return std::string("sizes found at run time");
    return fmt::format("{}{}", dtype_name(array.dtype),
                       sym::to_string(array.shape, variant.compiled.contract.namer()));
  });
}

// A size argument that is a formula is a tile size. A tile size gets a short name, which the text
// then defines.
std::string scratch_text(const jit::Variant& variant, const exec::Launch& launch) {
  if (launch.kernel.scratch_bytes == 0) return "";
  const sym::Namer namer = variant.compiled.contract.namer();
  std::vector<int> tiles;
  std::string text = sym::to_string(launch.kernel.scratch_bytes, [&](sym::Symbol symbol) {
    const std::optional<sym::Symbol> size = launch.sizes[symbol.id].symbol();
    return size ? namer(*size) : fmt::format("tile{}", position_or_append(tiles, symbol.id));
  });
  text += " bytes a thread";
  for (int i = 0; i < count_of(tiles); ++i) {
    text += fmt::format(", tile{} = {}", i, sym::to_string(launch.sizes[tiles[i]], namer));
  }
  return text;
}

std::string host_step_name(const jit::Variant& variant, const exec::HostStep& host_step,
                           const jit::FunctionIndex& index) {
  static constexpr std::array kActions = {"native kernel", "branch", "cut", "loop"};
  static_assert(kActions.size() == std::variant_size_v<exec::Action>);
  const std::string functions = join(host_step.bodies, ", ", [&](const exec::HostStep::Body& body) {
    return fmt::format("function {}", index.number(variant, body));
  });
  return kActions.at(host_step.action.index()) + (functions.empty() ? "" : ": " + functions);
}

std::vector<std::string> check_lines(const sym::Contract& contract, sym::Check::Kind kind) {
  std::vector<std::string> lines;
  for (const sym::Check& check : contract.checks) {
    if (check.kind == kind) lines.push_back(contract.describe(check) + "  for " + check.asker);
  }
  return lines;
}

std::vector<std::string> abbreviation_lines(const sym::Contract& contract) {
  std::vector<std::string> lines;
  for (const sym::Source& source : contract.sources) {
    if (source.kind != sym::Source::Kind::kAbbreviation) continue;
    lines.push_back(source.name + " = " + to_string(source.meaning, contract.namer()));
  }
  return lines;
}

std::string each_function(
    const jit::FunctionIndex& index,
    const std::function<std::string(const jit::FunctionIndex::Entry&)>& text_of) {
  if (index.entries().size() == 1) return text_of(index.entries()[0]);
  return join(index.entries(), "\n", [&](const jit::FunctionIndex::Entry& entry) {
    return fmt::format("function {}: {}\n{}", index.number(*entry.function), entry.role,
                       entry.variants.empty() ? "not run yet\n" : text_of(entry));
  });
}

}  // namespace frit::explain
