// The stages of compiling a model, as text.
#include <algorithm>

#include "base/fail.h"
#include "base/ranges.h"
#include "base/text.h"
#include "explain/explain.h"
#include "explain/phrases.h"
#include "graph/printer.h"
#include "loop/printer.h"

namespace frit::explain {
namespace {

constexpr std::string_view kImported = "imported";

std::string kernels_text(const exec::ExecutionPlan& plan, const target::Target& target,
                         std::string_view stage) {
  const std::vector<int> numbers = number_kernels(plan);
  std::vector<const loop::Kernel*> distinct;
  for (int i = 0; i < count_of(numbers); ++i) {
    if (numbers[i] == count_of(distinct)) distinct.push_back(&plan.launches[i].kernel);
  }
  const std::vector<std::string> texts =
      stage == "kernels"
          ? map_to_vector(distinct, [](const loop::Kernel* kernel) { return to_string(*kernel); })
          : target.list_code(
                distinct, stage == "llvm" ? target::Listing::kLlvmIr : target::Listing::kAssembly);
  std::string text;
  for (int i = 0; i < count_of(texts); ++i) text += fmt::format("; kernel {}\n{}\n", i, texts[i]);
  return text;
}

// The graph after the stage. If the stage changed nothing, the text names the last stage that
// changed the graph.
std::string graph_text(const jit::Function& function, const jit::Variant& variant,
                       std::string_view wanted) {
  std::string_view last_change = kImported;
  std::string latest = graph::source_to_string(function.source());
  std::string shown;
  const auto on_stage = [&](std::string_view stage, std::string text) {
    if (text != latest) last_change = stage;
    latest = std::move(text);
    if (stage != wanted) return;
    shown = last_change == stage
                ? latest
                : fmt::format("{}: nothing changed since {}\n", stage, last_change);
  };
  function.replay(variant, {.on_stage = on_stage});
  return shown;
}

}  // namespace

std::string dump(const jit::Function& function, const target::Target& target,
                 std::string_view stage) {
  const std::vector<std::string_view> graph_stages = jit::stage_names();
  std::vector<std::string_view> stages = graph_stages;
  stages.insert(stages.begin(), kImported);
  stages.insert(stages.end(), {"kernels", "llvm", "asm"});
  if (!contains(stages, stage)) {
    fail<InputError>("there is no stage '{}'; there are {}", stage, join(stages, ", "));
  }
  if (stage == kImported) return graph::source_to_string(function.source());
  if (function.variants().empty()) throw InputError(std::string(kNoVariant));
  return each_function(jit::FunctionIndex(function), [&](const jit::FunctionIndex::Entry& entry) {
    const jit::Variant& variant = *entry.variants.back();
    return contains(graph_stages, stage) ? graph_text(*entry.function, variant, stage)
                                         : kernels_text(variant.compiled.plan, target, stage);
  });
}

}  // namespace frit::explain
