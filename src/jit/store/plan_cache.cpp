#include "jit/store/plan_cache.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "base/ranges.h"
#include "graph/op_def.h"
#include "jit/store/archive.h"
#include "jit/store/constants.h"
#include "os/float_mode.h"

namespace frit::jit {
namespace {

// Plain data, with the constants that it refers to.
struct PlanRecord {
  std::string bytes;
  std::vector<StoredConstant> constants;
};

struct StoredPlan {
  /// The plans of the foldings, each after those whose results it reads.
  std::vector<PlanRecord> foldings;
  PlanRecord compiled;
};

// The constants that planning starts from.
void add_given_constants(const graph::Graph& graph, KnownConstants& known) {
  for_each_constant(graph, [&](const ConstantPtr& constant) { known.add({&constant, 1}); });
}

std::vector<ConstantPtr> living_results(const Folding& folding) {
  std::vector<ConstantPtr> results;
  for (const auto& result : folding.results) {
    if (ConstantPtr kept = result.lock()) results.push_back(std::move(kept));
  }
  return results;
}

class PlanRecorder {
 public:
  PlanRecorder(const graph::Graph& source, std::span<const Folding> foldings)
      : foldings_(foldings) {
    add_given_constants(source, remakeable_);
    for (const Folding& folding : foldings) remakeable_.add(living_results(folding));
  }

  /// Gives nothing if the plan has a weight that a reader could not make again, or if planning
  /// would have folded more with more memory.
  std::optional<StoredPlan> record_plan(const CompiledGraph& compiled) {
    if (std::ranges::any_of(foldings_, [](const Folding& each) { return each.results.empty(); }))
      return std::nullopt;
    StoredPlan stored{.compiled = record_of(compiled)};
    const auto is_wanted = [&](const ConstantPtr& result) { return wanted_.contains(result); };
    for (const Folding& folding : std::views::reverse(foldings_)) {
      if (std::ranges::none_of(living_results(folding), is_wanted)) continue;
      stored.foldings.push_back(record_of(folding.plan));
    }
    std::ranges::reverse(stored.foldings);
    return is_whole_ ? std::optional(std::move(stored)) : std::nullopt;
  }

 private:
  PlanRecord record_of(const auto& data) {
    ArchiveWriter writer;
    writer.write(data);
    PlanRecord record{writer.finish()};
    for (const ConstantPtr& constant : writer.constants()) {
      wanted_.insert(constant);
      if (remakeable_.has(*constant)) {
        record.constants.push_back(name_constant(*constant));
      } else if (!record.constants.emplace_back(record_constant(constant)).elements) {
        is_whole_ = false;
      }
    }
    return record;
  }

  std::span<const Folding> foldings_;
  KnownConstants remakeable_;
  std::set<ConstantPtr> wanted_;
  bool is_whole_ = true;
};

// A constant that is not known yet is null in the result.
template <typename Data>
Data read_record(const PlanRecord& record, KnownConstants& known, bool& is_whole) {
  const std::vector<ConstantPtr> constants = map_to_vector(
      record.constants, [&](const StoredConstant& each) { return known.recall(each); });
  ArchiveReader reader(record.bytes, constants);
  auto data = reader.next<Data>();
  is_whole = !reader.lacks_constants();
  return data;
}

// The plan names each folded constant by its digest. If folding now gives other bits, the plan
// lacks a constant, and the entry counts as missing.
std::optional<CompiledGraph> recall_plan(const StoredPlan& stored,
                                         const PlanCache::Request& request,
                                         const ConstantEvaluator& evaluator) {
  const FloatMode mode;
  KnownConstants known;
  add_given_constants(request.source, known);
  bool is_whole = false;
  auto compiled = read_record<CompiledGraph>(stored.compiled, known, is_whole);
  if (!request.serves_call(compiled)) return std::nullopt;
  if (is_whole) return compiled;
  for (const PlanRecord& folding : stored.foldings) {
    const auto plan = read_record<exec::ExecutionPlan>(folding, known, is_whole);
    if (!is_whole) return std::nullopt;
    known.add(evaluator.run(plan));
  }
  compiled = read_record<CompiledGraph>(stored.compiled, known, is_whole);
  return is_whole ? std::optional(std::move(compiled)) : std::nullopt;
}

// Which of the call's axes that share a name also share a size. Planning guards only on the
// axes that agree, so a plan's guards do not show the others.
std::string agreement_of_names(const graph::Graph& source, const specialize::ExampleInputs& call) {
  std::map<std::string, std::vector<int64_t>> sizes;
  std::string agreement;
  for (int i = 0; i < count_of(source.inputs); ++i) {
    const auto& declared = source.inputs[i].declared.shape;
    const std::vector<int64_t>& shape = call.inputs[i].shape;
    for (size_t axis = 0; declared && axis < std::min(declared->size(), shape.size()); ++axis) {
      const auto* name = std::get_if<std::string>(&(*declared)[axis]);
      if (name == nullptr || name->empty()) continue;
      std::vector<int64_t>& earlier = sizes[*name];
      agreement += fmt::format(" {}", position_or_append(earlier, shape[axis]));
    }
  }
  return agreement;
}

}  // namespace

CompiledGraph PlanCache::find_or_compile(const Request& request, const Options& options,
                                         target::Target& target, Cancellation& cancellation) const {
  const auto& [source, variant, number, serves_call] = request;
  // The next process may define a user's operator otherwise.
  if (!cache_->is_open() || any_operator_has(source.nodes, graph::Trait::kFromUser)) {
    return compile_graph(source, variant, options, target, cancellation);
  }
  const std::string name = Cache::name(
      "plans", fmt::format("{} {} {} {} {} {}", planning_key(source, options), hardware_, number,
                           variant.call ? "call" + agreement_of_names(source, *variant.call) : "",
                           variant.is_inner, variant.is_general));
  if (const std::optional<std::string> entry = cache_->find(name)) {
    std::optional<CompiledGraph> known =
        recall_plan(ArchiveReader(*entry).next<StoredPlan>(), request,
                    ConstantEvaluator(options, target.host(), cancellation));
    if (known) {
      *bytes_left_ -= std::ssize(*entry);
      return std::move(*known);
    }
  }
  std::vector<Folding> foldings;
  CompiledGraph compiled =
      compile_graph(source, variant, options, target, cancellation, {.foldings = &foldings});
  if (const std::optional<StoredPlan> stored =
          PlanRecorder(source, foldings).record_plan(compiled)) {
    ArchiveWriter writer;
    writer.write(*stored);
    const std::string entry = writer.finish();
    if (std::ssize(entry) <= *bytes_left_) {
      *bytes_left_ -= std::ssize(entry);
      cache_->store(name, entry);
    }
  }
  return compiled;
}

}  // namespace frit::jit
