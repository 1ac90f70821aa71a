// What a model has compiled, as text.
#include <map>
#include <set>

#include "base/fail.h"
#include "base/ranges.h"
#include "base/text.h"
#include "explain/explain.h"
#include "explain/phrases.h"
#include "loop/printer.h"

namespace frit::explain {
namespace {

// A reason may hold between many pairs of nodes, as in each layer of a model. The text names only
// this many pairs.
constexpr size_t kMaxExamples = 3;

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
  const auto indented = [](const std::string& line) { return "      " + line + "\n"; };
  return fmt::format("{} -> {}\n      nodes: {}\n{}", host_step_name(variant, host_step, index),
                     types_text(variant, host_step.results), host_step.source,
                     join(copy_lines(variant, host_step), "", indented));
}

// The reasons in order, each with the first few places where it holds.
using Reasons = std::map<std::string_view, std::vector<std::string>>;

std::string reasons_text(std::string_view title, const Reasons& reasons) {
  std::string text = reasons.empty() ? "" : fmt::format("  {}:\n", title);
  for (const auto& [reason, places] : reasons) {
    text += fmt::format("    {}:\n", reason);
    for (const std::string& place :
         std::span(places).first(std::min(places.size(), kMaxExamples))) {
      text += fmt::format("      {}\n", place);
    }
    if (places.size() > kMaxExamples) {
      text += fmt::format("      and {} more\n", places.size() - kMaxExamples);
    }
  }
  return text;
}

std::string remarks_text(std::string_view title, const std::vector<fusion::Remark>& remarks) {
  Reasons reasons;
  for (const auto& [place, text] : remarks) reasons[text].push_back(place);
  return reasons_text(title, reasons);
}

std::string refusals_text(const jit::CompiledGraph& compiled) {
  Reasons of_rules;
  for (const auto& [node, reason] : compiled.rule_refusals) of_rules[reason].push_back(node);
  Reasons of_fusion;
  for (const auto& [producer, consumer, reason] : compiled.refusals) {
    of_fusion[reason].push_back(fmt::format("{} into {}", producer, consumer));
  }
  return remarks_text("skipped", compiled.skipped.done) +
         remarks_text("not skipped", compiled.skipped.refused) +
         reasons_text("not rewritten", of_rules) + reasons_text("not fused", of_fusion);
}

std::string variant_text(const jit::Variant& variant, const graph::Graph& source,
                         const jit::FunctionIndex& index) {
  const exec::ExecutionPlan& plan = variant.compiled.plan;
  const std::vector<int> numbers = number_kernels(plan);
  std::string text = fmt::format(
      "variant {}{}: {} launches of {} distinct kernels\n  hits: {}\n", variant.history.number,
      variant.request.is_general ? " (general)" : "", numbers.size(),
      std::set(numbers.begin(), numbers.end()).size(), variant.hits.load());
  const Device place = variant.program.place();
  if (!place.is_host()) text += "  device: " + place.name() + "\n";
  if (!variant.history.cause.empty()) text += "  compiled because " + variant.history.cause + "\n";
  text += lines_text("guards", check_lines(variant.compiled.contract, sym::Check::Kind::kGuard));
  text += lines_text("requirements",
                     check_lines(variant.compiled.contract, sym::Check::Kind::kRequirement));
  const std::vector<std::string> copies = guard_copy_lines(variant, source);
  if (!copies.empty()) text += lines_text("before the guards", copies);
  const std::vector<std::string> sizes = abbreviation_lines(variant.compiled.contract);
  text += (sizes.empty() ? "" : lines_text("sizes", sizes)) + "  steps:\n";
  for (int i = 0; i < count_of(plan.steps); ++i) {
    const auto [kind, position] = plan.steps[i];
    text += fmt::format("    {}. ", i);
    text += kind == exec::Step::Kind::kHost
                ? host_step_text(variant, plan.host_steps[position], index)
                : fmt::format("kernel {}: {}", numbers[position],
                              launch_text(variant, plan.launches[position]));
  }
  for (const exec::Sweep& sweep : plan.sweeps) {
    text += fmt::format("  steps {} to {} take a large image band by band\n", sweep.first_step,
                        sweep.first_step + count_of(sweep.members) - 1);
  }
  return text + refusals_text(variant.compiled);
}

}  // namespace

std::string explain(const jit::Function& function) {
  if (function.variants().empty()) return std::string(kNoVariant) + "\n";
  const jit::FunctionIndex index(function);
  return each_function(index, [&](const jit::FunctionIndex::Entry& entry) {
    return join(entry.variants, "", [&](const jit::VariantPtr& variant) {
      return variant_text(*variant, entry.function->source(), index);
    });
  });
}

}  // namespace frit::explain
