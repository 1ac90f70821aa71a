// What a model has compiled, and its stages, as text.
#include <map>
#include <set>

#include "base/fail.h"
#include "base/ranges.h"
#include "base/text.h"
#include "cpu/codegen.h"
#include "explain/explain.h"
#include "explain/phrases.h"
#include "graph/printer.h"
#include "loop/printer.h"

namespace frit::explain {
namespace {

// A reason that holds between many pairs of nodes, as in each layer of a model, names this many.
constexpr size_t kMaxExamples = 3;

constexpr std::string_view kNoVariant =
    "nothing is compiled yet: the model needs a call's inputs first";

std::string lines_text(std::string_view title, const std::vector<std::string>& lines) {
  return fmt::format("  {}:{}\n{}", title, lines.empty() ? " none" : "",
                     join(lines, "", [](const std::string& line) { return "    " + line + "\n"; }));
}

std::string launch_text(const jit::Variant& variant, const exec::Launch& launch) {
  const std::string scratch = scratch_text(variant, launch);
  return fmt::format("{} -> {}\n      nodes: {}\n{}", stage_names(launch.kernel),
                     types_text(variant, launch.results()), join(launch.sources, ", "),
                     scratch.empty() ? "" : "      scratch: " + scratch + "\n");
}

std::string host_step_text(const jit::Variant& variant, const exec::HostStep& host_step,
                           const jit::FunctionIndex& index) {
  return fmt::format("{} -> {}\n      nodes: {}\n", host_step_name(variant, host_step, index),
                     types_text(variant, host_step.results), host_step.source);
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

// Each function's text under its heading. A model that is just one function needs none.
std::string each_function(
    const jit::FunctionIndex& index,
    const std::function<std::string(const jit::FunctionIndex::Entry&)>& text_of) {
  if (index.entries().size() == 1) return text_of(index.entries()[0]);
  return join(index.entries(), "\n", [&](const jit::FunctionIndex::Entry& entry) {
    return fmt::format("function {}: {}\n{}", index.number(*entry.function), entry.role,
                       entry.variants.empty() ? "not run yet\n" : text_of(entry));
  });
}

std::string variant_text(const jit::Variant& variant, const jit::FunctionIndex& index) {
  const exec::ExecutionPlan& plan = variant.program.plan();
  const std::vector<int> numbers = number_kernels(plan);
  std::string text = fmt::format(
      "variant {}{}: {} launches of {} distinct kernels\n  hits: {}\n", variant.history.number,
      variant.request.is_general ? " (general)" : "", numbers.size(),
      std::set(numbers.begin(), numbers.end()).size(), variant.hits.load());
  if (!variant.history.cause.empty()) text += "  compiled because " + variant.history.cause + "\n";
  text += lines_text("guards", check_lines(variant.contract, sym::Check::Kind::kGuard));
  text += lines_text("requirements", check_lines(variant.contract, sym::Check::Kind::kRequirement));
  const std::vector<std::string> sizes = abbreviation_lines(variant.contract);
  text += (sizes.empty() ? "" : lines_text("sizes", sizes)) + "  steps:\n";
  for (int i = 0; i < count_of(plan.steps); ++i) {
    const auto [kind, position] = plan.steps[i];
    text += fmt::format("    {}. ", i);
    text += kind == exec::Step::Kind::kHost
                ? host_step_text(variant, plan.host_steps[position], index)
                : fmt::format("kernel {}: {}", numbers[position],
                              launch_text(variant, plan.launches[position]));
  }
  return text + refusals_text(variant.refusals);
}

std::string each_kernel(const exec::ExecutionPlan& plan,
                        const std::function<std::string(const loop::Kernel&)>& print) {
  const std::vector<int> numbers = number_kernels(plan);
  std::string text;
  for (int i = 0, next = 0; i < count_of(numbers); ++i) {
    if (numbers[i] != next) continue;
    text += fmt::format("; kernel {}\n{}\n", next++, print(plan.launches[i].kernel));
  }
  return text;
}

std::string stage_text(const jit::Function& function, const jit::Variant& variant,
                       const cpu::Machine& machine, std::string_view stage) {
  const exec::ExecutionPlan& plan = variant.program.plan();
  if (stage == "kernels") return each_kernel(plan, loop::to_string);
  if (stage == "llvm" || stage == "asm") {
    const cpu::Format format = stage == "llvm" ? cpu::Format::kLlvmIr : cpu::Format::kAssembly;
    std::vector<Digest> shown;
    return each_kernel(plan, [&](const loop::Kernel& kernel) {
      std::string code = generate(kernel, machine, format);
      for (const loop::Kernel& called : called_functions(kernel, machine)) {
        if (contains(shown, loop::digest(called))) continue;
        shown.push_back(loop::digest(called));
        code += generate(called, machine, format);
      }
      return code;
    });
  }
  std::string text;
  function.replay(variant, [&](std::string_view pass, const graph::Graph& graph,
                               const sym::Contract& contract) {
    if (pass == stage) text = graph::to_string(graph, contract.namer());
  });
  return text;
}

}  // namespace

std::string explain(const jit::Function& function) {
  if (function.variants().empty()) return std::string(kNoVariant) + "\n";
  const jit::FunctionIndex index(function);
  return each_function(index, [&](const jit::FunctionIndex::Entry& entry) {
    return join(entry.variants, "",
                [&](const jit::VariantPtr& variant) { return variant_text(*variant, index); });
  });
}

std::string dump(const jit::Function& function, const cpu::Machine& machine,
                 std::string_view stage) {
  std::vector<std::string_view> stages = jit::optional_pass_names();
  stages.insert(stages.begin(), {"imported", jit::kSpecializePass});
  stages.insert(stages.end(), {"kernels", "llvm", "asm"});
  if (!contains(stages, stage)) {
    fail<InputError>("there is no stage '{}'; there are {}", stage, join(stages, ", "));
  }
  if (stage == "imported") return graph::source_to_string(function.source());

  if (function.variants().empty()) throw InputError(std::string(kNoVariant));
  return each_function(jit::FunctionIndex(function), [&](const jit::FunctionIndex::Entry& entry) {
    return stage_text(*entry.function, *entry.variants.back(), machine, stage);
  });
}

}  // namespace frit::explain
