// What a model has compiled, and its stages, as text.
#include <map>
#include <set>

#include "base/errors.h"
#include "base/ranges.h"
#include "base/text.h"
#include "cpu/codegen.h"
#include "driver/explain/explain.h"
#include "driver/explain/phrases.h"
#include "graph/printer.h"
#include "loop/printer.h"

namespace frit::driver {
namespace {

// A reason that holds between many pairs of nodes, as in each layer of a model, names this many.
constexpr size_t kMaxExamples = 3;

constexpr std::string_view kNoVariant =
    "nothing is compiled yet: the model needs a call's inputs first";

std::string lines_text(std::string_view title, const std::vector<std::string>& lines) {
  return fmt::format("  {}:{}\n{}", title, lines.empty() ? " none" : "",
                     join(lines, "", [](const std::string& line) { return "    " + line + "\n"; }));
}

std::string launch_text(const Variant& variant, const loop::Launch& launch) {
  const std::string scratch = scratch_text(variant, launch);
  return fmt::format("{} -> {}\n      nodes: {}\n{}", stage_names(launch.kernel),
                     types_text(variant, launch.results()), join(launch.sources, ", "),
                     scratch.empty() ? "" : "      scratch: " + scratch + "\n");
}

std::string routine_text(const Variant& variant, const loop::Routine& routine,
                         const Directory& directory) {
  return fmt::format("{} -> {}\n      nodes: {}\n", routine_name(variant, routine, directory),
                     types_text(variant, routine.results), routine.source);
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
std::string each_function(const Directory& directory,
                          const std::function<std::string(const Directory::Entry&)>& text_of) {
  if (directory.entries().size() == 1) return text_of(directory.entries()[0]);
  return join(directory.entries(), "\n", [&](const Directory::Entry& entry) {
    return fmt::format("function {}: {}\n{}", directory.number(*entry.function), entry.role,
                       entry.variants.empty() ? "not run yet\n" : text_of(entry));
  });
}

std::string variant_text(const Variant& variant, const Directory& directory) {
  const loop::Plan& plan = variant.program.plan();
  const std::vector<int> numbers = number_kernels(plan);
  std::string text = fmt::format(
      "variant {}{}: {} launches of {} distinct kernels\n  hits: {}\n", variant.history.number,
      variant.occasion.is_general ? " (general)" : "", numbers.size(),
      std::set(numbers.begin(), numbers.end()).size(), variant.hits.load());
  if (!variant.history.cause.empty()) text += "  compiled because " + variant.history.cause + "\n";
  text += lines_text("guards", check_lines(variant.contract, sym::Check::Kind::kGuard));
  text += lines_text("requirements", check_lines(variant.contract, sym::Check::Kind::kRequirement));
  const std::vector<std::string> sizes = abbreviation_lines(variant.contract);
  text += (sizes.empty() ? "" : lines_text("sizes", sizes)) + "  steps:\n";
  for (int i = 0; i < count_of(plan.steps); ++i) {
    const auto [kind, position] = plan.steps[i];
    text += fmt::format("    {}. ", i);
    text += kind == loop::Step::Kind::kRoutine
                ? routine_text(variant, plan.routines[position], directory)
                : fmt::format("kernel {}: {}", numbers[position],
                              launch_text(variant, plan.launches[position]));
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

std::string stage_text(const Function& function, const Variant& variant,
                       const cpu::Machine& machine, std::string_view stage) {
  const loop::Plan& plan = variant.program.plan();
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

std::string explain(const Function& function) {
  if (function.variants().empty()) return std::string(kNoVariant) + "\n";
  const Directory directory(function);
  return each_function(directory, [&](const Directory::Entry& entry) {
    return join(entry.variants, "",
                [&](const VariantPtr& variant) { return variant_text(*variant, directory); });
  });
}

std::string dump(const Function& function, const cpu::Machine& machine, std::string_view stage) {
  std::vector<std::string_view> stages = optional_pass_names();
  stages.insert(stages.begin(), {"imported", kSpecializePass});
  stages.insert(stages.end(), {"kernels", "llvm", "asm"});
  if (!contains(stages, stage)) {
    fail<InputError>("there is no stage '{}'; there are {}", stage, join(stages, ", "));
  }
  if (stage == "imported") return graph::source_to_string(function.source());

  if (function.variants().empty()) throw InputError(std::string(kNoVariant));
  return each_function(Directory(function), [&](const Directory::Entry& entry) {
    return stage_text(*entry.function, *entry.variants.back(), machine, stage);
  });
}

}  // namespace frit::driver
