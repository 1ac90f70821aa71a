// The bodies of frit/plan.h.
#include "frit/plan.h"

#include <algorithm>

#include "base/fail.h"
#include "base/ranges.h"
#include "eager/device_stream.h"
#include "eager/planned_call.h"
#include "eager/work_queue.h"
#include "hardware/hardware.h"
#include "tensor/tensor.h"

namespace frit {
namespace {

using eager::CheckedCall;
using eager::PlannedCall;

void refuse_unless_plannable(const CheckedCall& call) {
  if (call.can_plan()) return;
  fail<UnsupportedError>(
      "{} cannot plan, since it has strings or the size of its result depends on data",
      call.node.op->name());
}

bool is_usable_in_place(const Tensor& tensor, Device device) {
  return tensor.device() == device && is_aligned(tensor);
}

bool is_readable_in_place(const Tensor& tensor, const CheckedCall& call) {
  const bool splits_words = !call.device.is_host() && dtype_size(tensor.dtype()) == 1 &&
                            reinterpret_cast<uintptr_t>(tensor.data()) % kGpuWordBytes != 0;
  return is_usable_in_place(tensor, call.device) && !splits_words &&
         (call.can_plan() || tensor.is_contiguous());
}

void copy_into(const Tensor& from, const Tensor& to, const CallOptions& options) {
  const CallOptions same_threads{.threads = options.threads};
  copy_tensor(evaluate("Cast", {from}, {{"to", to.dtype()}}, {}, same_threads)[0], to);
}

// The pool for the results and workspaces of `evaluate`. The pool is never destroyed, like the
// kernels.
BlockPool& blocks() {
  static auto* const pool = new BlockPool;
  return *pool;
}

Tensor new_tensor(const TensorType& type, Device device) {
  if (!device.is_host()) return Tensor::empty(type.dtype, type.shape, device);
  const Memory memory = blocks().allocate(byte_count(type.dtype, type.shape));
  return {type.dtype, type.shape, memory.get(), {}, memory};
}

std::vector<Tensor> run_planned(const CheckedCall& call, std::vector<Tensor> results) {
  blocks().tick();
  if (results.empty()) {
    for (const TensorType& type : call.results) results.push_back(new_tensor(type, call.device));
  }
  const Plan planned = PlannedCall::plan(call, results);
  const auto bytes = static_cast<int64_t>(planned.workspace_bytes());
  planned.run(bytes == 0 ? nullptr : new_tensor({DType::kUInt8, {bytes}}, call.device).data(),
              bytes);
  return results;
}

std::vector<Tensor> run_as_model(const CheckedCall& call) {
  for (const CheckedCall::Input& input : call.inputs) {
    hardware::check_memory(input.tensor, fmt::format("{}: {}", call.node.op->name(), input.name));
  }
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

Stream::Stream(Device device, void* cuda_stream)
    : device_stream_(std::make_unique<eager::DeviceStream>(device, cuda_stream)) {}

Stream::~Stream() = default;

void Stream::synchronize() { device_stream_ ? device_stream_->wait() : queue_->wait(); }

Device Plan::device() const { return call_->device(); }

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
  if (stream->device_stream_) {
    stream->device_stream_->run(*call_, addresses, workspace);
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
  const CheckedCall call(op, operands, attributes, results, options);
  refuse_unless_plannable(call);
  call.check_results(results);
  return PlannedCall::plan(call, results);
}

std::vector<TensorType> result_types(std::string_view op, const std::vector<Operand>& operands,
                                     const Attributes& attributes, const CallOptions& options) {
  const CheckedCall call(op, operands, attributes, {}, options);
  refuse_unless_plannable(call);
  return call.results;
}

std::vector<Tensor> evaluate(std::string_view op, const std::vector<Operand>& operands,
                             const Attributes& attributes, const std::vector<Tensor>& results,
                             const CallOptions& options) {
  CheckedCall call(op, operands, attributes, results, options);
  if (call.can_plan() && !results.empty()) call.check_results(results);
  for (CheckedCall::Input& input : call.inputs) {
    if (input.operand && !is_readable_in_place(input.tensor, call)) {
      input.tensor = input.tensor.copy_to(call.device);
    }
  }
  const auto is_writable = [&](const Tensor& each) {
    return is_usable_in_place(each, call.device);
  };
  if (call.can_plan() && std::ranges::all_of(results, is_writable))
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
