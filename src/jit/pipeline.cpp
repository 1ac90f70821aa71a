#include "jit/pipeline.h"

#include <array>

#include "base/ranges.h"
#include "graph/verifier.h"
#include "ops/ops.h"
#include "os/float_mode.h"
#include "os/quotas.h"
#include "passes/passes.h"
#include "runtime/frame.h"
#include "tensor/tensor.h"

namespace frit::jit {
namespace {

struct Pass {
  std::string_view name;
  void (*run)(graph::Graph&, const passes::Context&);
};

// These two passes come first, and run within the step that specialises.
constexpr std::string_view kSelectBranches = "select-branches";
constexpr std::string_view kChooseAlgorithms = "choose-algorithms";

constexpr auto kPasses = std::to_array<Pass>({
    {"merge-duplicates", passes::merge_duplicates},
    {"fold-constants", passes::fold_constants},
    {"choose-layouts", passes::choose_layouts},
});

// The interpreter does about this much work in the time that it takes to compile one kernel.
constexpr int64_t kInterpretedWorkPerKernel = 100'000;

// A file of a few bytes can describe constants that take hours, or all memory. Folding may take
// this much, and more for each byte that it reads. Beyond that the calls compute them, within their
// own limits.
constexpr int64_t kFoldingWork = int64_t{1} << 29;
constexpr int64_t kFoldingWorkPerByte = 256;
constexpr int64_t kFoldingMemory = int64_t{256} << 20;
constexpr int64_t kFoldingMemoryPerByte = 16;

int64_t constant_bytes(const exec::ExecutionPlan& plan) {
  int64_t bytes = 0;
  for (const exec::Array& array : plan.arrays) {
    if (array.constant) bytes += byte_count(array.dtype, array.constant->shape());
  }
  return bytes;
}

std::vector<Tensor> run_once(const runtime::Program& program, runtime::Resources& resources) {
  Cancellation cancellation;
  runtime::Run run{resources, cancellation};
  std::vector<ResultBuffer> results =
      make_result_buffers(program.plan().outputs.size(), run.results());
  runtime::Frame frame(program, run);
  frame.set_sizes({});
  frame.execute({}, addresses_of(results));
  return map_to_vector(results, [](const ResultBuffer& result) { return result.to_tensor(); });
}

// Gives nothing if the graph is better left to the calls.
std::vector<Tensor> evaluate(const graph::Graph& graph, const Options& options,
                             runtime::Target& target, Cancellation& cancellation) {
  sym::Facts facts;
  exec::ExecutionPlan plan =
      fusion::fuse(graph, facts, {.target = target.info(), .threads = options.threads}).plan;
  sym::Expr work;
  for (const exec::Launch& launch : plan.launches) work = work + launch.cost.work;
  const int64_t bytes = constant_bytes(plan);
  if (work.offset() > kFoldingWork + (kFoldingWorkPerByte * bytes)) return {};
  const bool is_small = work.offset() <= kInterpretedWorkPerKernel * count_of(plan.launches);

  const int64_t memory =
      std::min(kFoldingMemory, options.memory_limit) + (kFoldingMemoryPerByte * bytes);
  runtime::Resources resources{.threads = options.threads,
                               .memory_limit = std::min(memory, usable_memory_bytes())};
  const std::unique_ptr<runtime::Target> interpreter = runtime::make_interpreter_target();
  try {
    return run_once(
        {std::move(plan), {}, is_small ? *interpreter : target, resources, cancellation},
        resources);
  } catch (const ResourceError&) {
    cancellation.check();  // a stopped call must not leave a variant that folds less
    return {};
  }
}

}  // namespace

CompiledGraph plan_variant(const graph::Graph& source, const VariantRequest& request,
                           const Options& options, runtime::Target& target,
                           Cancellation& cancellation, const Observer& observer) {
  const StandardFloatMode mode;
  const auto is_enabled = [&](std::string_view pass) {
    return options.optimize && !contains(options.disable_passes, pass);
  };
  sym::ShapeEnv env({.is_general = request.is_general, .is_conditional = request.is_inner});
  specialize::Specialized specialized = specialize::specialize(
      {.source = source,
       .registry = ops::registry(),
       .call = request.call.get(),
       .is_inner = request.is_inner,
       .selects_branches = is_enabled(kSelectBranches),
       .target = is_enabled(kChooseAlgorithms) ? std::optional(target.info()) : std::nullopt},
      env);
  graph::Graph& graph = specialized.graph;
  const auto after = [&](std::string_view pass) {
    graph::verify(graph);
    if (observer) observer(pass, graph, env.contract());
  };
  after(kSpecializePass);
  after(kSelectBranches);
  after(kChooseAlgorithms);

  const passes::Context context{.target = target.info(), .evaluate = [&](const graph::Graph& part) {
                                  return evaluate(part, options, target, cancellation);
                                }};
  for (const Pass& pass : kPasses) {
    if (is_enabled(pass.name)) pass.run(graph, context);
    after(pass.name);
  }

  const sym::Symbol threads =
      env.new_size({.kind = sym::Source::Kind::kThreadCount, .name = "threads"}, options.threads);
  env.facts().assume(sym::at_least(threads, 1));
  return {
      .contract = env.contract(),
      .formulas = std::move(specialized.formulas),
      .fused =
          fusion::fuse(graph, env.facts(),
                       {.target = context.target, .fuse = options.optimize, .threads = threads}),
  };
}

std::vector<std::string_view> optional_pass_names() {
  std::vector names{kSelectBranches, kChooseAlgorithms};
  for (const Pass& pass : kPasses) names.push_back(pass.name);
  return names;
}

}  // namespace frit::jit
