#include "jit/store/plan_cache.h"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "base/ranges.h"
#include "graph/op_def.h"
#include "jit/store/archive.h"
#include "jit/store/constants.h"
#include "os/float_mode.h"
#include "tensor/subnormals.h"

namespace frit::jit {
namespace {

// Plain data, with the constants that it refers to.
struct Archive {
  std::string bytes;
  std::vector<StoredConstant> constants;
};

struct StoredPlan {
  /// The plans of the foldings, each after those whose results it reads.
  std::vector<Archive> foldings;
  Archive compiled;
};

// The constants that planning starts from. `flush-weights` may put another in a weight's place.
void add_given_constants(const graph::Graph& graph, KnownConstants& known) {
  const auto add = [&](const ConstantPtr& constant) {
    if (constant) known.add(std::array{constant, without_subnormals(constant)});
  };
  for (const graph::Value& value : graph.values) add(value.constant);
  for (const graph::Node& node : graph.nodes) {
    for (const auto& [name, attribute] : node.attributes) {
      if (const auto* constant = std::get_if<ConstantPtr>(&attribute)) add(*constant);
    }
    for (const graph::Body& body : node.bodies) add_given_constants(*body.graph, known);
  }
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
    add_given_constants(source, at_hand_);
    for (const Folding& folding : foldings) at_hand_.add(living_results(folding));
  }

  /// Nothing if the plan has a weight that a reader could not make again.
  std::optional<StoredPlan> record(const CompiledGraph& compiled) {
    StoredPlan stored{.compiled = archive(compiled)};
    const auto is_wanted = [&](const ConstantPtr& result) { return wanted_.contains(result); };
    for (const Folding& folding : std::views::reverse(foldings_)) {
      if (std::ranges::none_of(living_results(folding), is_wanted)) continue;
      stored.foldings.push_back(archive(folding.plan));
    }
    std::ranges::reverse(stored.foldings);
    return is_whole_ ? std::optional(std::move(stored)) : std::nullopt;
  }

 private:
  Archive archive(const auto& data) {
    ArchiveWriter writer;
    writer.write(data);
    Archive archive{writer.finish()};
    for (const ConstantPtr& constant : writer.constants()) {
      wanted_.insert(constant);
      if (at_hand_.has(*constant)) {
        archive.constants.push_back(name_constant(*constant));
      } else if (!archive.constants.emplace_back(record_constant(constant)).elements) {
        is_whole_ = false;
      }
    }
    return archive;
  }

  std::span<const Folding> foldings_;
  KnownConstants at_hand_;
  std::set<ConstantPtr> wanted_;
  bool is_whole_ = true;
};

// A constant that is not known yet is null in the result.
template <typename Data>
Data read_archive(const Archive& archive, KnownConstants& known, bool& is_whole) {
  const std::vector<ConstantPtr> constants = map_to_vector(
      archive.constants, [&](const StoredConstant& each) { return known.recall(each); });
  ArchiveReader reader(archive.bytes, constants);
  auto data = reader.next<Data>();
  is_whole = !reader.lacks_constants();
  return data;
}

// A folded constant goes by its digest, so a folding that gives other bits is only a miss.
std::optional<CompiledGraph> recall_plan(const StoredPlan& stored,
                                         const PlanCache::Request& request,
                                         const ConstantEvaluator& evaluator) {
  const FloatMode mode;
  KnownConstants known;
  add_given_constants(request.source, known);
  bool is_whole = false;
  auto compiled = read_archive<CompiledGraph>(stored.compiled, known, is_whole);
  if (!request.serves_call(compiled)) return std::nullopt;
  if (is_whole) return compiled;
  for (const Archive& folding : stored.foldings) {
    const auto plan = read_archive<exec::ExecutionPlan>(folding, known, is_whole);
    if (!is_whole) return std::nullopt;
    known.add(evaluator.run(plan));
  }
  compiled = read_archive<CompiledGraph>(stored.compiled, known, is_whole);
  return is_whole ? std::optional(std::move(compiled)) : std::nullopt;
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
                           variant.call != nullptr, variant.is_inner, variant.is_general));
  if (const std::optional<std::string> entry = cache_->find(name)) {
    std::optional<CompiledGraph> known =
        recall_plan(ArchiveReader(*entry).next<StoredPlan>(), request,
                    ConstantEvaluator(options, target.host(), cancellation));
    if (known) return std::move(*known);
  }
  std::vector<Folding> foldings;
  CompiledGraph compiled =
      compile_graph(source, variant, options, target, cancellation, {.foldings = &foldings});
  if (const std::optional<StoredPlan> stored = PlanRecorder(source, foldings).record(compiled)) {
    ArchiveWriter writer;
    writer.write(*stored);
    cache_->store(name, writer.finish());
  }
  return compiled;
}

}  // namespace frit::jit
