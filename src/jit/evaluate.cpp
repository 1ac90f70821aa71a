#include "jit/evaluate.h"

#include <algorithm>

#include "base/ranges.h"
#include "fusion/fuse.h"
#include "jit/load_kernels.h"
#include "jit/options.h"
#include "os/quotas.h"
#include "runtime/frame.h"
#include "tensor/tensor.h"

namespace frit::jit {
namespace {

// The interpreter does about this much work in the time that it takes to compile one kernel.
constexpr int64_t kInterpretedWorkPerKernel = 100'000;
// A file of a few bytes can describe constants that take hours, or all memory. Folding may take
// this much work and memory, and more for each byte that it reads. Beyond these limits the calls
// compute the constants, within the calls' own limits.
// The amounts for a byte suffice for Winograd's transform of an int8 filter.
constexpr int64_t kFoldingWork = int64_t{1} << 29;
constexpr int64_t kFoldingWorkPerByte = 1024;
constexpr int64_t kFoldingMemory = int64_t{256} << 20;
constexpr int64_t kFoldingMemoryPerByte = 32;

int64_t constant_bytes(const exec::ExecutionPlan& plan) {
  int64_t bytes = 0;
  for (const exec::Array& array : plan.arrays) {
    if (array.constant) bytes += byte_count(array.dtype, array.constant->shape());
  }
  return bytes;
}

int64_t work_of(const exec::ExecutionPlan& plan) {
  sym::Expr work;
  for (const exec::Launch& launch : plan.launches) work = work + launch.cost.work;
  return work.offset();
}

std::vector<ConstantPtr> run_once(const runtime::Program& program, runtime::Resources& resources) {
  Cancellation cancellation;
  const runtime::QueuePtr queue = resources.device->open_queue({});
  runtime::Run run{resources, *queue, cancellation};
  std::vector<ResultBuffer> results =
      make_result_buffers(program.plan().outputs.size(), run.results());
  runtime::Frame frame(program, run);
  frame.set_sizes({});
  frame.execute({.results = addresses_of(results)});
  return map_to_vector(results, [](const ResultBuffer& result) {
    return std::make_shared<const Constant>(result.to_tensor({}));
  });
}

}  // namespace

ConstantEvaluator::ConstantEvaluator(const Options& options, target::Target& target,
                                     Cancellation& cancellation, std::vector<Folding>* log)
    : options_(options),
      target_(target),
      cancellation_(cancellation),
      log_(log),
      spare_work_(kFoldingWork) {}

std::vector<ConstantPtr> ConstantEvaluator::operator()(const graph::Graph& graph) {
  sym::Facts facts;
  exec::ExecutionPlan plan =
      fusion::fuse(graph, facts, {.scheduler = target_.scheduler(), .threads = options_.threads})
          .plan;
  const int64_t excess =
      std::max<int64_t>(work_of(plan) - (kFoldingWorkPerByte * constant_bytes(plan)), 0);
  if (excess > spare_work_) return {};
  spare_work_ -= excess;
  std::vector<ConstantPtr> results = run(plan);
  if (log_ != nullptr) log_->push_back({std::move(plan), {results.begin(), results.end()}});
  return results;
}

std::vector<ConstantPtr> ConstantEvaluator::run(const exec::ExecutionPlan& plan) const {
  const bool is_small = work_of(plan) <= kInterpretedWorkPerKernel * count_of(plan.launches);
  const int64_t memory = std::min(kFoldingMemory, options_.memory_limit) +
                         (kFoldingMemoryPerByte * constant_bytes(plan));
  runtime::Resources resources{.device = target_.device(),
                               .threads = options_.threads,
                               .memory_limit = std::min(memory, usable_memory_bytes()),
                               .subnormals = subnormals_of(options_)};
  try {
    runtime::LoadedKernels kernels =
        is_small ? target_.interpret(plan.kernels())
                 : load_kernels(plan, target_, options_.threads, cancellation_);
    return run_once({plan, std::move(kernels), {}, resources}, resources);
  } catch (const ResourceError&) {
    cancellation_.check();  // a stopped call must not leave a variant that folds less
    return {};
  }
}

}  // namespace frit::jit
