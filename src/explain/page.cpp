// The page that draws a model. This file gathers the facts, and page.js lays them out.
#include <algorithm>
#include <array>
#include <chrono>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "base/ranges.h"
#include "explain/explain.h"
#include "explain/phrases.h"
#include "loop/printer.h"
#include "runtime/profiler.h"
#include "tensor/tensor.h"

namespace frit::explain {

/// page.html with its style and its script, as the build embeds it.
extern const std::string_view kPageTemplate;

namespace {

using Json = nlohmann::json;

constexpr std::string_view kPlaceOfFacts = "FACTS_GO_HERE";

// Enough calls for a steady median of each step's time. Timing stops early if the calls take long.
constexpr int kMostCalls = 11;
constexpr std::chrono::seconds kLongEnough{1};

// What the timed calls showed of one step.
struct Timing {
  double seconds = 0;
  /// The sizes of the step's variant, the last time that the step ran.
  sym::Bindings sizes;
};
using Timings = std::map<const void*, Timing>;

// A step of a loop's body runs many times in one call, and its time is the sum of those.
Timings time_calls(jit::Module& module, const jit::Module::Call& call) {
  Timings timings;
  std::map<const void*, std::array<double, kMostCalls>> seconds;
  int calls = 0;
  const auto deadline = std::chrono::steady_clock::now() + kLongEnough;
  for (; calls < kMostCalls && std::chrono::steady_clock::now() < deadline; ++calls) {
    for (const runtime::Profiler::Visit& visit : module.profile(call)) {
      seconds[visit.step][calls] += visit.figures.seconds;
      timings[visit.step].sizes = visit.sizes;
    }
  }
  for (auto& [step, times] : seconds) {
    std::sort(times.begin(), times.begin() + calls);
    timings[step].seconds = times[(calls - 1) / 2];
  }
  return timings;
}

Json texts(const std::vector<std::string>& lines) { return map_to_vector(lines, printable); }

class VariantFacts {
 public:
  VariantFacts(const jit::Variant& variant, const jit::FunctionIndex::Entry& function,
               const jit::FunctionIndex& index, const Timings& timings)
      : variant_(variant),
        plan_(variant.compiled.plan),
        source_(function.function->source()),
        index_(index),
        timings_(timings),
        kernels_(number_kernels(plan_)) {}

  Json gather() {
    const sym::Contract& contract = variant_.compiled.contract;
    const auto refusal = [](const fusion::Refusal& each) {
      return texts({each.producer, each.consumer, each.reason});
    };
    Json steps = map_to_vector(plan_.steps, [&](const exec::Step& step) { return next(step); });
    return {{"number", variant_.history.number},
            {"general", variant_.request.is_general},
            {"cause", printable(variant_.history.cause)},
            {"guards", texts(check_lines(contract, sym::Check::Kind::kGuard))},
            {"requirements", texts(check_lines(contract, sym::Check::Kind::kRequirement))},
            {"sizes", texts(abbreviation_lines(contract))},
            {"refusals", map_to_vector(variant_.compiled.refusals, refusal)},
            {"steps", std::move(steps)},
            {"arena", arena()}};
  }

 private:
  Json next(const exec::Step& step) {
    const bool is_launch = step.kind == exec::Step::Kind::kLaunch;
    Json facts = is_launch ? describe(plan_.launches[step.position], kernels_[step.position])
                           : describe(plan_.host_steps[step.position]);
    const std::vector<int> results = plan_.results_of(step);
    std::set<int> earlier;
    std::vector<std::string> inputs;
    std::vector<std::string> outputs;
    int64_t weights = 0;
    for (const int id : plan_.arrays_of(step)) {
      const exec::Array& array = plan_.arrays[id];
      if (const auto writer = writers_.find(id); writer != writers_.end()) {
        earlier.insert(writer->second);
      }
      if (array.constant) weights += byte_count(array.dtype, array.constant->shape());
      if (array.home == exec::Array::Home::kInput) {
        append_unique(inputs, source_.inputs[array.position].declared.name);
      }
      if (array.home == exec::Array::Home::kOutput && contains(results, id)) {
        append_unique(outputs, source_.outputs[array.position].declared.name);
      }
    }
    for (const int id : results) writers_[id] = step_count_;
    ++step_count_;
    facts.update({{"results", printable(types_text(variant_, results))},
                  {"after", earlier},
                  {"inputs", texts(inputs)},
                  {"outputs", texts(outputs)},
                  {"weights", weights}});
    return facts;
  }

  Json describe(const exec::Launch& launch, int kernel) {
    return {{"kernel", kernel},
            {"name", printable(launch.title)},
            {"nodes", texts(launch.sources)},
            {"scratch", printable(scratch_text(variant_, launch))},
            {"seconds", seconds_of(&launch)}};
  }

  Json describe(const exec::HostStep& host_step) {
    const bool is_native = std::holds_alternative<exec::Native>(host_step.action);
    return {{"kernel", nullptr},
            {"name", (is_native ? printable(host_step.title) + ", " : "") +
                         host_step_name(variant_, host_step, index_)},
            {"nodes", texts({host_step.source})},
            {"scratch", ""},
            {"copies", texts(copy_lines(variant_, host_step))},
            {"seconds", seconds_of(&host_step)}};
  }

  double seconds_of(const void* step) {
    const auto found = timings_.find(step);
    if (found == timings_.end()) return 0;
    sizes_ = &found->second.sizes;
    return found->second.seconds;
  }

  // The arena's layout. Null for a variant that the timed calls did not reach, since such a
  // variant's sizes are unknown.
  Json arena() const {
    if (sizes_ == nullptr) return nullptr;
    const std::unique_ptr<runtime::BoundPlan> bound_plan = variant_.program.new_bound_plan();
    bound_plan->set_sizes(*sizes_);
    const auto block = [](const runtime::BoundPlan::Allocation& allocation) {
      return Json{{"first", allocation.first_step},
                  {"last", allocation.last_step},
                  {"offset", allocation.offset},
                  {"bytes", allocation.bytes},
                  {"scratch", allocation.is_scratch}};
    };
    return {{"bytes", bound_plan->arena_bytes()},
            {"blocks", map_to_vector(bound_plan->allocations(), block)}};
  }

  const jit::Variant& variant_;
  const exec::ExecutionPlan& plan_;
  const graph::Graph& source_;
  const jit::FunctionIndex& index_;
  const Timings& timings_;
  std::vector<int> kernels_;

  int step_count_ = 0;
  std::map<int, int> writers_;  // for each array, the last step so far that writes it
  const sym::Bindings* sizes_ = nullptr;
};

Json input_facts(const graph::Graph& source, const std::vector<Tensor>& inputs) {
  Json facts = Json::array();
  for (size_t i = 0; i < inputs.size(); ++i) {
    facts.push_back({{"name", printable(source.inputs[i].declared.name)},
                     {"dtype", dtype_name(inputs[i].dtype())},
                     {"shape", inputs[i].shape()}});
  }
  return facts;
}

// Inside a script element, only "<" could start anything but data.
std::string as_script_data(const Json& facts) {
  std::string text;
  for (const char letter : facts.dump(-1, ' ', /*ensure_ascii=*/true)) {
    text += letter == '<' ? std::string_view("\\u003c") : std::string_view(&letter, 1);
  }
  return text;
}

}  // namespace

std::string explain_as_html(jit::Module& module, const jit::Module::Call& call) {
  const bool can_run = module.resources().device->is_present();
  if (can_run) {
    module.profile(call);  // compiles, and touches the memory
  } else {
    module.prepare(call);
  }
  const jit::FunctionIndex index(call.function);
  const Timings timings = can_run ? time_calls(module, call) : Timings();
  const auto function = [&](const jit::FunctionIndex::Entry& entry) {
    const auto variant = [&](const jit::VariantPtr& each) {
      return VariantFacts(*each, entry, index, timings).gather();
    };
    return Json{{"role", printable(entry.role)},
                {"variants", map_to_vector(entry.variants, variant)}};
  };
  const Json facts{{"version", version()},
                   {"device", module.options().device.name()},
                   {"timed", can_run},
                   {"threads", module.options().threads},
                   {"inputs", input_facts(call.function.source(), call.inputs)},
                   {"functions", map_to_vector(index.entries(), function)}};
  std::string page(kPageTemplate);
  return page.replace(page.find(kPlaceOfFacts), kPlaceOfFacts.size(), as_script_data(facts));
}

}  // namespace frit::explain
