#include "driver/explain.h"

#include <array>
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
    "nothing is compiled yet: the model needs a call's inputs first";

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
    text += fmt::format("    {}  for {}\n", contract.describe(check), check.asker);
  }
  return fmt::format("  {}:{}{}", title, text.empty() ? " none\n" : "\n", text);
}

std::string abbreviations_text(const sym::Contract& contract) {
  std::string text;
  for (const sym::Source& source : contract.sources) {
    if (source.kind != sym::Source::Kind::kAbbreviation) continue;
    text += fmt::format("    {} = {}\n", source.name, to_string(source.meaning, contract.namer()));
  }
  return text.empty() ? "" : "  sizes:\n" + text;
}

std::string types_text(const loop::Plan& plan, const std::vector<int>& arrays,
                       const sym::Namer& namer) {
  return join(arrays, ", ", [&](int id) {
    const loop::Array& array = plan.arrays[id];
    if (array.is_open) return std::string("sizes found at run time");
    return fmt::format("{}{}", dtype_name(array.dtype), sym::to_string(array.shape, namer));
  });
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
  std::string text =
      fmt::format("{} -> {}\n      nodes: {}\n", stage_names(launch.kernel),
                  types_text(plan, launch.results(), namer), join(launch.sources, ", "));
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

// The model's functions, numbered in the order in which they are first met.
class Directory {
 public:
  struct Entry {
    const Function* function;
    std::string role;
    std::vector<VariantPtr> variants;  // which keep their callees alive
  };

  explicit Directory(const Function& main) {
    add(main, "the model");
    for (size_t next = 0; next < entries_.size(); ++next) {
      for (const VariantPtr& variant : std::vector(entries_[next].variants)) {
        for (int i = 0; i < count_of(variant->roles); ++i) {
          add(callee(*variant, i), variant->roles[i]);
        }
      }
    }
  }

  int number(const Variant& caller, int position) const {
    return numbers_.at(&callee(caller, position));
  }

  /// Each function's text under its heading. A model that is just one function needs none.
  std::string text(const std::function<std::string(const Entry&)>& text_of) const {
    if (entries_.size() == 1) return text_of(entries_[0]);
    return join(entries_, "\n", [&](const Entry& entry) {
      return fmt::format("function {}: {}\n{}", numbers_.at(entry.function), entry.role,
                         entry.variants.empty() ? "not run yet\n" : text_of(entry));
    });
  }

 private:
  static const Function& callee(const Variant& caller, int position) {
    return dynamic_cast<const Function&>(*caller.program.callees()[position]);
  }

  void add(const Function& function, const std::string& role) {
    if (!numbers_.try_emplace(&function, count_of(entries_)).second) return;
    entries_.push_back({&function, role, function.variants()});
  }

  std::vector<Entry> entries_;
  std::map<const Function*, int> numbers_;
};

std::string routine_text(const Variant& variant, const loop::Routine& routine,
                         const Directory& directory) {
  static constexpr std::array kActions = {"native kernel", "branch", "cut", "loop"};
  static_assert(kActions.size() == std::variant_size_v<loop::Action>);
  const std::string functions = join(routine.bodies, ", ", [&](const loop::Routine::Body& body) {
    return fmt::format("function {}", directory.number(variant, body.function));
  });
  return fmt::format("{}{}{} -> {}\n      nodes: {}\n", kActions.at(routine.action.index()),
                     functions.empty() ? "" : ": ", functions,
                     types_text(variant.program.plan(), routine.results, variant.contract.namer()),
                     routine.source);
}

std::string variant_text(const Variant& variant, const Directory& directory) {
  const loop::Plan& plan = variant.program.plan();
  const std::vector<int> numbers = number_kernels(plan);
  std::string text = fmt::format(
      "variant {}{}: {} launches of {} distinct kernels\n  hits: {}\n", variant.history.number,
      variant.occasion.is_general ? " (general)" : "", numbers.size(),
      std::set(numbers.begin(), numbers.end()).size(), variant.hits.load());
  if (!variant.history.cause.empty()) text += "  compiled because " + variant.history.cause + "\n";
  text += checks_text(variant.contract, sym::Check::Kind::kGuard, "guards");
  text += checks_text(variant.contract, sym::Check::Kind::kRequirement, "requirements");
  text += abbreviations_text(variant.contract) + "  steps:\n";
  for (int i = 0; i < count_of(plan.steps); ++i) {
    const auto [kind, position] = plan.steps[i];
    text += fmt::format("    {}. ", i);
    text += kind == loop::Step::Kind::kRoutine
                ? routine_text(variant, plan.routines[position], directory)
                : fmt::format("kernel {}: {}", numbers[position],
                              launch_text(plan, plan.launches[position], variant.contract.namer()));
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
  return directory.text([&](const Directory::Entry& entry) {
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
  return Directory(function).text([&](const Directory::Entry& entry) {
    return stage_text(*entry.function, *entry.variants.back(), machine, stage);
  });
}

}  // namespace frit::driver
