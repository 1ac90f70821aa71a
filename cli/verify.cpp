// frit verify: the optimised model against the unoptimised model, on one call.
#include <fmt/format.h>

#include <algorithm>

#include "commands.h"
#include "frit/passes.h"
#include "input_source.h"
#include "json.h"
#include "tolerances.h"

namespace frit::cli {
namespace {

struct Reference {
  Inputs inputs;
  std::vector<Output> outputs;
  /// A tolerance for each output.
  std::vector<Tolerance> tolerances;
};

// How one way of compiling the model compares with the reference.
struct Verdict {
  /// What went wrong, if there are no elements to compare.
  std::string failure;
  /// A comparison for each output, if `failure` is empty.
  std::vector<Comparison> outputs;

  bool differs() const {
    return !failure.empty() ||
           std::ranges::any_of(outputs, [](const Comparison& each) { return each.count > 0; });
  }
};

Reference run_unoptimized(Arguments arguments) {
  arguments.options.optimize = false;
  Reference reference;
  {
    const Model model = load_model(arguments);
    with_single_call(model, arguments, [&](const Inputs& inputs) {
      reference.inputs = inputs;
      reference.outputs = model.run(inputs, {.outputs = asked_outputs(model, arguments)});
    });
  }
  const Tolerances tolerances(arguments);
  for (const Output& output : reference.outputs) {
    reference.tolerances.push_back(tolerances.for_output(output.tensor));
  }
  return reference;
}

std::string type_text(const Tensor& tensor) {
  return fmt::format("{} [{}]", dtype_name(tensor.dtype()), fmt::join(tensor.shape(), ", "));
}

Verdict run_optimized(Arguments arguments, const std::vector<std::string>& disabled,
                      const Reference& reference) {
  std::ranges::copy(disabled, std::back_inserter(arguments.options.disable_passes));
  std::vector<Output> outputs;
  try {
    const Model model = load_model(arguments);
    outputs = model.run(reference.inputs, {.outputs = asked_outputs(model, arguments)});
  } catch (const Error& error) {
    return {.failure = fmt::format("the optimised model fails: {}", error.what())};
  }
  Verdict verdict;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const auto& [name, expected] = reference.outputs[i];
    const Tensor& found = outputs[i].tensor;
    if (found.dtype() != expected.dtype() || found.shape() != expected.shape()) {
      return {.failure = fmt::format("output '{}' is {}, but unoptimised it is {}", name,
                                     type_text(found), type_text(expected))};
    }
    verdict.outputs.push_back(compare(found, expected, reference.tolerances[i]));
  }
  return verdict;
}

void print_as_text(const Reference& reference, const Verdict& verdict) {
  if (!verdict.failure.empty()) fmt::print("{}\n", verdict.failure);
  for (size_t i = 0; i < verdict.outputs.size(); ++i) {
    const auto& [name, tensor] = reference.outputs[i];
    const auto& [count, worst] = verdict.outputs[i];
    fmt::print("{}: {} ", printable(name), type_text(tensor));
    if (!worst) {
      fmt::print("is identical\n");
      continue;
    }
    const auto [relative, absolute] = reference.tolerances[i];
    const std::string finding =
        count == 0 ? "agrees" : fmt::format("differs in {} of {} elements", count, tensor.size());
    fmt::print("{} at rtol {:.3g}, atol {:.3g}\n", finding, relative, absolute);
    fmt::print("  worst at [{}]: {} against {} unoptimised, an error of {:.3g} ({:.3g} allowed)\n",
               fmt::join(worst->index, ", "), element_text(worst->found),
               element_text(worst->expected), worst->error, worst->allowed);
  }
}

Json json_of(const std::optional<Discrepancy>& worst) {
  if (!worst) return nullptr;
  const auto as_json = [](const auto& value) { return Json(value); };
  return {{"index", worst->index},
          {"optimized", std::visit(as_json, worst->found)},
          {"unoptimized", std::visit(as_json, worst->expected)},
          {"error", worst->error},
          {"allowed", worst->allowed}};
}

void print_as_json(const Reference& reference, const Verdict& verdict, const std::string& culprit) {
  Json outputs = Json::array();
  for (size_t i = 0; i < verdict.outputs.size(); ++i) {
    const auto& [name, tensor] = reference.outputs[i];
    outputs.push_back({{"name", name},
                       {"dtype", dtype_name(tensor.dtype())},
                       {"shape", tensor.shape()},
                       {"rtol", reference.tolerances[i].relative},
                       {"atol", reference.tolerances[i].absolute},
                       {"differing", verdict.outputs[i].count},
                       {"worst", json_of(verdict.outputs[i].worst)}});
  }
  const auto or_null = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  print_json({{"agrees", !verdict.differs()},
              {"pass", or_null(culprit)},
              {"failure", or_null(verdict.failure)},
              {"outputs", outputs}});
}

std::vector<std::string> enabled_passes(const Options& options) {
  std::vector<std::string> passes = optional_passes();
  for (const std::string& name : options.disable_passes) std::erase(passes, name);
  return passes;
}

}  // namespace

void verify(const Arguments& arguments) {
  if (!arguments.options.optimize) throw UsageError("--no-optimize leaves nothing to verify");
  const Reference reference = run_unoptimized(arguments);
  Verdict verdict = run_optimized(arguments, {}, reference);
  std::string culprit;
  if (verdict.differs()) {
    // The report is of the first run that is wrong.
    culprit = find_culprit(enabled_passes(arguments.options), [&](const auto& disabled) {
      const Verdict partial = run_optimized(arguments, disabled, reference);
      if (partial.differs()) verdict = partial;
      return partial.differs();
    });
  }
  if (arguments.json) {
    print_as_json(reference, verdict, culprit);
  } else {
    print_as_text(reference, verdict);
    if (verdict.differs()) fmt::print("first changed by: {}\n", culprit);
  }
  if (verdict.differs()) throw std::runtime_error(culprit + " changes the answer");
}

}  // namespace frit::cli
