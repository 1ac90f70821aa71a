#include "jit/pipeline.h"

#include <array>
#include <set>

#include "base/ranges.h"
#include "base/text.h"
#include "graph/digest.h"
#include "graph/printer.h"
#include "graph/verifier.h"
#include "jit/options.h"
#include "ops/ops.h"
#include "os/float_mode.h"
#include "passes/passes.h"

namespace frit::jit {
namespace {

// The types of all that follows a branch depend on the choice, so the specialiser does these two
// stages in one walk.
constexpr std::string_view kSelectBranches = "select-branches";
constexpr std::string_view kSpecialize = "specialize";

// These parts of fusion can be switched off as passes can.
constexpr std::string_view kSkipRows = "skip-rows";
constexpr std::string_view kPackTokens = "pack-tokens";
constexpr std::string_view kSkipKeys = "skip-keys";
constexpr std::string_view kSweep = "sweep-bands";

struct Pass {
  std::string_view name;
  void (*run)(graph::Graph&, const passes::Context&);
  bool is_optional = true;
};

constexpr auto kPasses = std::to_array<Pass>({
    {"use-integers", passes::use_integers},
    {"choose-algorithms", passes::choose_algorithms},
    {.name = "decompose", .run = passes::decompose, .is_optional = false},
    {"merge-duplicates", passes::merge_duplicates},
    {"fold-constants", passes::fold_constants},
    {"use-tables", passes::use_tables},
    {"grow-caches", passes::grow_caches},
    {"choose-layouts", passes::choose_layouts},
});

// A body's results are not the caller's to see.
bool zeroes_padding(const VariantRequest& request, const Options& options) {
  return options.skip_padding && !request.is_inner;
}

CompiledGraph run_stages(const graph::Graph& source, const VariantRequest& request,
                         const Options& options, target::Target& target, Cancellation& cancellation,
                         const Observer& observer) {
  const FloatMode mode(subnormals_of(options));  // guards and constants must agree with kernels
  sym::ShapeEnv env({.is_general = request.is_general, .is_conditional = request.is_inner});
  auto [selected, graph, formulas] =
      specialize::specialize({.source = source,
                              .registry = ops::registry(),
                              .call = request.call.get(),
                              .is_inner = request.is_inner,
                              .selects_branches = is_enabled(options, kSelectBranches),
                              .target = options.device.target()},
                             env);
  if (observer.on_stage) observer.on_stage(kSelectBranches, graph::source_to_string(selected));
  const auto after = [&](std::string_view stage, const graph::Graph& typed) {
    graph::verify(typed);
    if (observer.on_stage)
      observer.on_stage(stage, graph::to_string(typed, env.contract().namer()));
  };
  after(kSpecialize, graph);
  fusion::OperatorTitles titles = fusion::operator_titles(graph);

  const auto count_guards = [&] {
    return std::ranges::count(env.contract().checks, sym::Check::Kind::kGuard, &sym::Check::kind);
  };
  const int64_t guard_count = count_guards();
  const bool is_model =
      !request.is_inner && std::ranges::none_of(source.inputs, &graph::Port::is_typed);
  std::vector<passes::Refusal> rule_refusals;
  for (const Pass& pass : kPasses) {
    if (!pass.is_optional || is_enabled(options, pass.name)) {
      pass.run(graph, {.registry = ops::registry(),
                       .env = env,
                       .target = target.info(),
                       .evaluate = ConstantEvaluator(options, target.host(), cancellation,
                                                     observer.foldings),
                       .refusals = rule_refusals,
                       .is_model = is_model});
    }
    expect(count_guards() == guard_count, "a pass adds no guard");
    after(pass.name, graph);
  }

  fusion::Result fused =
      fusion::fuse(graph, env.facts(),
                   {.scheduler = target.scheduler(),
                    .fuse = options.optimize,
                    .threads = env.thread_count(),
                    .skips = {.rows = is_enabled(options, kSkipRows),
                              .keys = is_enabled(options, kSkipKeys),
                              .padding = is_enabled(options, kPackTokens),
                              .padded_outputs = zeroes_padding(request, options)},
                    .titles = std::move(titles),
                    .sweeps = is_enabled(options, kSweep)});
  return {env.contract(),
          std::move(formulas),
          std::move(fused.plan),
          std::move(fused.refusals),
          std::move(fused.subgraphs),
          std::move(rule_refusals),
          std::move(fused.skipped)};
}

}  // namespace

// Only guards show that a mask has the sizes of its scores, and an output's zeros must not depend
// on which variant a call gets. So a general variant keeps its guards if any call could get zeros:
// from attention that this call runs, or from a body, which this call may not run.
CompiledGraph compile_graph(const graph::Graph& source, const VariantRequest& request,
                            const Options& options, target::Target& target,
                            Cancellation& cancellation, const Observer& observer) {
  const auto run = [&](const VariantRequest& chosen, const Observer& watcher) {
    return run_stages(source, chosen, options, target, cancellation, watcher);
  };
  if (!request.is_general || !zeroes_padding(request, options)) return run(request, observer);
  const VariantRequest guarded{.call = request.call};
  const auto has_bodies = [](const graph::Node& node) { return !node.bodies.empty(); };
  if (std::ranges::any_of(source.nodes, has_bodies)) return run(guarded, observer);
  // The observer sees only the stages of the run that is kept.
  CompiledGraph trial = run(guarded, {.foldings = observer.foldings});
  if (!trial.skipped.has_attention) return run(request, observer);
  return observer.on_stage ? run(guarded, observer) : std::move(trial);
}

std::string planning_key(const graph::Graph& source, const Options& options) {
  const std::set disabled(options.disable_passes.begin(), options.disable_passes.end());
  return fmt::format("{} {} {} {} {} {}", to_string(graph::digest(source)), options.optimize,
                     options.flush_subnormals, options.skip_padding, options.max_variants,
                     join(disabled, ","));
}

std::vector<std::string_view> stage_names() {
  std::vector names{kSelectBranches, kSpecialize};
  for (const Pass& pass : kPasses) names.push_back(pass.name);
  return names;
}

std::vector<std::string_view> optional_pass_names() {
  std::vector names{kFlushWeights, kSelectBranches};
  for (const Pass& pass : kPasses) {
    if (pass.is_optional) names.push_back(pass.name);
  }
  names.insert(names.end(), {kSkipRows, kPackTokens, kSkipKeys, kSweep});
  return names;
}

}  // namespace frit::jit
