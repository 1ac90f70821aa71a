#include "driver/explain.h"

#include <map>
#include <set>

#include "base/errors.h"
#include "base/ranges.h"
#include "base/text.h"
#include "cpu/codegen.h"
#include "graph/printer.h"
#include "loop/printer.h"

namespace frit::driver {
namespace {

// A reason that holds between many pairs of nodes, as in each layer of a model, names this many.
constexpr size_t kMaxExamples = 3;

constexpr std::string_view kNoVariant =
    "nothing is compiled yet: the model needs a call's sizes first";

// Each distinct kernel gets a number, in the order of first use.
std::vector<int> number_kernels(const loop::Plan& plan) {
  std::map<Digest, int> numbers;
  return map_to_vector(plan.launches, [&](const loop::Launch& launch) {
    return numbers.try_emplace(loop::digest(launch.kernel), count_of(numbers)).first->second;
  });
}

std::string checks_text(const sym::Contract& contract, sym::Check::Kind kind,
                        std::string_view title) {
  std::string text;
  for (const sym::Check& check : contract.checks) {
    if (check.kind != kind) continue;
    text +=
        fmt::format("    {}  for {}\n", to_string(check.condition, contract.namer()), check.asker);
  }
  return fmt::format("  {}:{}{}", title, text.empty() ? " none\n" : "\n", text);
}

// An argument that is a formula is a tile size. It keeps a short name, explained beside it.
std::string scratch_text(const loop::Launch& launch, const sym::Namer& namer) {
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

std::string launch_text(const loop::Plan& plan, const loop::Launch& launch,
                        const sym::Namer& namer) {
  std::vector<std::string> results;
  for (int i = 0; i < count_of(launch.arrays); ++i) {
    if (launch.kernel.buffers[i].role != loop::Buffer::Role::kOutput) continue;
    const loop::Array& array = plan.arrays[launch.arrays[i]];
    results.push_back(
        fmt::format("{}{}", dtype_name(array.dtype), sym::to_string(array.shape, namer)));
  }
  const auto kind_of = [](const loop::Stage& stage) { return kind_name(stage.kind); };
  std::string text =
      fmt::format("{} -> {}\n      nodes: {}\n", join(launch.kernel.stages, ", ", kind_of),
                  join(results, ", "), join(launch.sources, ", "));
  if (launch.kernel.scratch_bytes != 0)
    text += "      scratch: " + scratch_text(launch, namer) + "\n";
  return text;
}

std::string refusals_text(const std::vector<fusion::Refusal>& refusals) {
  std::map<std::string_view, std::vector<const fusion::Refusal*>> by_reason;
  for (const fusion::Refusal& refusal : refusals) by_reason[refusal.reason].push_back(&refusal);
  std::string text = refusals.empty() ? "" : "  not fused:\n";
  for (const auto& [reason, all] : by_reason) {
    text += fmt::format("    {}:\n", reason);
    for (const fusion::Refusal* refusal :
         std::span(all).first(std::min(all.size(), kMaxExamples))) {
      text += fmt::format("      {} into {}\n", refusal->producer, refusal->consumer);
    }
    if (all.size() > kMaxExamples)
      text += fmt::format("      and {} more\n", all.size() - kMaxExamples);
  }
  return text;
}

std::string variant_text(const Variant& variant, int position) {
  const loop::Plan& plan = variant.program.plan();
  const std::vector<int> numbers = number_kernels(plan);
  std::string text = fmt::format("variant {}: {} launches of {} distinct kernels\n", position,
                                 numbers.size(), std::set(numbers.begin(), numbers.end()).size());
  text += checks_text(variant.contract, sym::Check::Kind::kGuard, "guards");
  text += checks_text(variant.contract, sym::Check::Kind::kRequirement, "requirements");
  text += "  launches:\n";
  for (int i = 0; i < count_of(numbers); ++i) {
    text += fmt::format("    {}. kernel {}: {}", i, numbers[i],
                        launch_text(plan, plan.launches[i], variant.contract.namer()));
  }
  return text + refusals_text(variant.refusals);
}

std::string each_kernel(const loop::Plan& plan,
                        const std::function<std::string(const loop::Kernel&)>& print) {
  const std::vector<int> numbers = number_kernels(plan);
  std::string text;
  for (int i = 0, next = 0; i < count_of(numbers); ++i) {
    if (numbers[i] != next) continue;
    text += fmt::format("; kernel {}\n{}\n", next++, print(plan.launches[i].kernel));
  }
  return text;
}

}  // namespace

std::string explain(const Function& function) {
  const std::vector<VariantPtr> variants = function.variants();
  if (variants.empty()) return std::string(kNoVariant) + "\n";
  std::string text;
  for (int i = 0; i < count_of(variants); ++i) text += variant_text(*variants[i], i);
  return text;
}

std::string dump(Function& function, const cpu::Machine& machine, std::string_view stage) {
  std::vector<std::string_view> stages = optional_pass_names();
  stages.insert(stages.begin(), {"imported", kSpecializePass});
  stages.insert(stages.end(), {"kernels", "llvm", "asm"});
  if (!contains(stages, stage)) {
    fail<InputError>("there is no stage '{}'; there are {}", stage, join(stages, ", "));
  }
  if (stage == "imported") return graph::source_to_string(function.source());

  const std::vector<VariantPtr> variants = function.variants();
  if (variants.empty()) throw InputError(std::string(kNoVariant));
  const loop::Plan& plan = variants.back()->program.plan();
  if (stage == "kernels") return each_kernel(plan, loop::to_string);
  if (stage == "llvm" || stage == "asm") {
    const cpu::Format format = stage == "llvm" ? cpu::Format::kLlvmIr : cpu::Format::kAssembly;
    return each_kernel(
        plan, [&](const loop::Kernel& kernel) { return generate(kernel, machine, format); });
  }
  std::string text;
  function.replay(*variants.back(), [&](std::string_view pass, const graph::Graph& graph,
                                        const sym::Contract& contract) {
    if (pass == stage) text = graph::to_string(graph, contract.namer());
  });
  return text;
}

}  // namespace frit::driver
