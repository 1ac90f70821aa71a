// The bodies of frit/plan.h.
#include "frit/plan.h"

#include <algorithm>

#include "base/fail.h"
#include "base/ranges.h"
#include "eager/planned_call.h"
#include "eager/work_queue.h"
#include "tensor/tensor.h"

namespace frit {
namespace {

using eager::CheckedCall;
using eager::PlannedCall;

void refuse_unless_plannable(const CheckedCall& call) {
  if (call.can_plan()) return;
  fail<UnsupportedError>("{} cannot plan, since the size of its result depends on data",
                         call.node.op->name());
}

bool is_aligned(const Tensor& tensor) {
  return reinterpret_cast<uintptr_t>(tensor.data()) % dtype_size(tensor.dtype()) == 0;
}

// The same memory with one more axis, for the bytes of an element.
Tensor as_bytes(const Tensor& tensor) {
  const int64_t width = dtype_size(tensor.dtype());
  std::vector<int64_t> shape = tensor.shape();
  std::vector<int64_t> strides =
      map_to_vector(tensor.strides(), [&](int64_t s) { return s * width; });
  shape.push_back(width);
  strides.push_back(1);
  return {DType::kUInt8, shape, tensor.data(), strides};
}

void copy_into(const Tensor& from, const Tensor& to, const CallOptions& options) {
  const CallOptions same_threads{.threads = options.threads};
  const Tensor cast = evaluate("Cast", {from}, {{"to", to.dtype()}}, {}, same_threads)[0];
  evaluate("Identity", {as_bytes(cast)}, {}, {as_bytes(to)}, same_threads);
}

// The pool for the results and workspaces of `evaluate`. The pool is never destroyed, like the
// kernels.
BlockPool& blocks() {
  static auto* const pool = new BlockPool;
  return *pool;
}

Tensor new_tensor(const TensorType& type) {
  const Memory memory = blocks().take(byte_count(type.dtype, type.shape));
  return {type.dtype, type.shape, memory.get(), {}, memory};
}

std::vector<Tensor> run_planned(const CheckedCall& call, std::vector<Tensor> results) {
  blocks().tick();
  if (results.empty()) results = map_to_vector(call.results, new_tensor);
  const Plan planned = PlannedCall::plan(call, results);
  const Memory workspace = blocks().take(static_cast<int64_t>(planned.workspace_bytes()));
  planned.run(workspace.get(), planned.workspace_bytes());
  return results;
}

std::vector<Tensor> run_as_model(const CheckedCall& call) {
  const auto module = eager::module_for(call, {}, eager::Delivery::kDirect).module;
  const int64_t before = module->compilations();
  runtime::Outcome outcome =
      module->run(map_to_vector(call.inputs, [](const auto& input) { return input.tensor; }),
                  PlannedCall::next_random_keys());
  PlannedCall::compilations += module->compilations() - before;
  return std::move(outcome.outputs);
}

}  // namespace

Stream::Stream() : queue_(std::make_unique<eager::WorkQueue>()) {}

Stream::~Stream() = default;

void Stream::synchronize() { queue_->wait(); }

size_t Plan::workspace_bytes() const { return call_->workspace_bytes(); }

void Plan::run(void* workspace, size_t bytes, Stream* stream) const {
  run(call_->addresses(), workspace, bytes, stream);
}

void Plan::run(const Addresses& addresses, void* workspace, size_t bytes, Stream* stream) const {
  call_->check(addresses, workspace, bytes);
  if (stream == nullptr) {
    call_->execute(addresses, workspace);
    return;
  }
  stream->queue_->push(
      [call = call_, workspace,
       operands = std::vector(addresses.operands.begin(), addresses.operands.end()),
       results = std::vector(addresses.results.begin(), addresses.results.end())] {
        call->execute({operands, results}, workspace);
      });
}

Plan plan(std::string_view op, const std::vector<Operand>& operands, const Attributes& attributes,
          const std::vector<Tensor>& results, const CallOptions& options) {
  const CheckedCall call(op, operands, attributes, count_of(results), options);
  refuse_unless_plannable(call);
  call.check_results(results);
  return PlannedCall::plan(call, results);
}

std::vector<TensorType> result_types(std::string_view op, const std::vector<Operand>& operands,
                                     const Attributes& attributes, const CallOptions& options) {
  const CheckedCall call(op, operands, attributes, 0, options);
  refuse_unless_plannable(call);
  return call.results;
}

std::vector<Tensor> evaluate(std::string_view op, const std::vector<Operand>& operands,
                             const Attributes& attributes, const std::vector<Tensor>& results,
                             const CallOptions& options) {
  CheckedCall call(op, operands, attributes, count_of(results), options);
  if (call.can_plan() && !results.empty()) call.check_results(results);
  for (CheckedCall::Input& input : call.inputs) {
    const bool is_readable = call.can_plan() ? is_aligned(input.tensor) : is_dense(input.tensor);
    if (!is_readable) input.tensor = dense_copy(input.tensor);
  }
  if (call.can_plan() && std::ranges::all_of(results, is_aligned))
    return run_planned(call, results);

  std::vector<Tensor> computed = call.can_plan() ? run_planned(call, {}) : run_as_model(call);
  if (results.empty()) return computed;
  for (size_t i = 0; i < results.size(); ++i) {
    eager::check_result(*call.node.op, {computed[i].dtype(), computed[i].shape()}, results[i]);
  }
  for (size_t i = 0; i < results.size(); ++i) copy_into(computed[i], results[i], options);
  return results;
}

int64_t call_compilations() { return PlannedCall::compilations; }

Tensor integers(const std::vector<int64_t>& elements) {
  Tensor tensor = Tensor::empty(DType::kInt64, {count_of(elements)});
  std::ranges::copy(elements, static_cast<int64_t*>(tensor.data()));
  return tensor;
}

}  // namespace frit
