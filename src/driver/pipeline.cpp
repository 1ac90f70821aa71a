#include "driver/pipeline.h"

#include <array>

#include "base/ranges.h"
#include "graph/verifier.h"
#include "ops/ops.h"
#include "passes/passes.h"
#include "runtime/float_mode.h"
#include "runtime/program.h"

namespace frit::driver {
namespace {

struct Pass {
  std::string_view name;
  void (*run)(graph::Graph&, const passes::Context&);
};

constexpr auto kPasses = std::to_array<Pass>({
    {"merge-duplicates", passes::merge_duplicates},
    {"fold-constants", passes::fold_constants},
    {"choose-layouts", passes::choose_layouts},
});

// The interpreter does about this much work in the time that it takes to compile one kernel.
constexpr int64_t kInterpretedWorkPerKernel = 100'000;

std::vector<Tensor> evaluate(const graph::Graph& graph, const Options& options,
                             runtime::Target& target) {
  sym::Facts facts;
  loop::Plan plan =
      fusion::fuse(graph, facts, {.target = target.info(), .threads = options.threads}).plan;
  sym::Expr work;
  for (const loop::Launch& launch : plan.launches) work = work + launch.work;
  const bool is_small = work.offset() <= kInterpretedWorkPerKernel * count_of(plan.launches);

  runtime::Resources resources{.threads = options.threads};
  const std::unique_ptr<runtime::Target> interpreter = runtime::make_interpreter_target();
  return runtime::Program(std::move(plan), is_small ? *interpreter : target, resources)
      .run({}, {})
      .outputs;
}

}  // namespace

Planned plan_variant(const graph::Graph& source, const passes::CallShapes& call,
                     const Options& options, runtime::Target& target, const Observer& observer) {
  const runtime::StandardFloatMode mode;
  sym::ShapeEnv env;
  graph::Graph graph = passes::specialize(source, call, ops::builtin(), env);
  const auto after = [&](std::string_view pass) {
    graph::verify(graph);
    if (observer) observer(pass, graph, env.contract());
  };
  after(kSpecializePass);

  const passes::Context context{.target = target.info(), .evaluate = [&](const graph::Graph& part) {
                                  return evaluate(part, options, target);
                                }};
  for (const Pass& pass : kPasses) {
    if (options.optimize && !contains(options.disable_passes, pass.name)) pass.run(graph, context);
    after(pass.name);
  }

  const sym::Symbol threads =
      env.new_size({.kind = sym::Source::Kind::kThreadCount, .name = "threads"}, options.threads);
  env.facts().assume(sym::at_least(threads, 1));
  return {
      .contract = env.contract(),
      .ranks = map_to_vector(graph.inputs,
                             [&](const graph::Port& input) { return graph[input.value].rank(); }),
      .fused =
          fusion::fuse(graph, env.facts(),
                       {.target = context.target, .fuse = options.optimize, .threads = threads}),
  };
}

std::vector<std::string_view> optional_pass_names() {
  return map_to_vector(kPasses, [](const Pass& pass) { return pass.name; });
}

}  // namespace frit::driver
