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
  // On a GPU each launch decides what is in registers, in shared memory or in the arena.
  if (launch.kernel.scratch_bytes == 0 || !variant.program.place().is_host()) return "";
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
  static constexpr std::array kActions = {"native kernel", "branch", "cut", "loop", "cache"};
  static_assert(kActions.size() == std::variant_size_v<exec::Action>);
  const std::string functions = join(host_step.bodies, ", ", [&](const exec::HostStep::Body& body) {
    return fmt::format("function {}", index.number(variant, body));
  });
  return kActions.at(host_step.action.index()) + (functions.empty() ? "" : ": " + functions);
}

std::vector<std::string> copy_lines(const jit::Variant& variant, const exec::HostStep& host_step) {
  const Device place = variant.program.place();
  if (place.is_host()) return {};
  std::vector<std::string> lines;
  const auto add = [&](std::string_view to, const std::vector<int>& arrays,
                       const std::vector<int>& positions) {
    for (const int position : positions) {
      if (variant.compiled.plan.arrays[arrays[position]].constant) continue;
      lines.push_back(fmt::format("copy to {}: {}", to, types_text(variant, {arrays[position]})));
    }
  };
  if (const auto* native = std::get_if<exec::Native>(&host_step.action)) {
    add("the host", host_step.operands, native->moved.other_operands(count_of(host_step.operands)));
    add(place.name(), host_step.results, native->moved.other_results(count_of(host_step.results)));
  } else if (std::holds_alternative<exec::Branch>(host_step.action)) {
    add("the host", host_step.operands, {0});
  } else if (const auto* repeat = std::get_if<exec::Repeat>(&host_step.action)) {
    add("the host", host_step.operands,
        repeat->sequences.empty() ? std::vector{0, 1} : std::vector{1});
    if (repeat->counter_rank) {
      lines.push_back(fmt::format("copy to {}: the counter, in each iteration", place.name()));
    }
    if (repeat->yields_condition || host_step.bodies.size() > 1) {
      lines.emplace_back("copy to the host: the condition, in each iteration");
    }
  }
  return lines;
}

std::vector<std::string> guard_copy_lines(const jit::Variant& variant, const graph::Graph& source) {
  if (variant.program.place().is_host()) return {};
  return map_to_vector(variant.read_inputs, [&](int input) {
    return fmt::format("copy to the host: input {}, unless it came from there",
                       in_quotes(source.inputs[input].declared.name));
  });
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
