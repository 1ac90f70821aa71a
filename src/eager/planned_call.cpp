#include "eager/planned_call.h"

#include <algorithm>

#include "base/checked.h"
#include "base/fail.h"
#include "base/ranges.h"
#include "os/float_mode.h"
#include "runtime/frame.h"

namespace frit::eager {
namespace {

int64_t as_number(const void* address) { return reinterpret_cast<intptr_t>(address); }

}  // namespace

std::atomic<int64_t> PlannedCall::compilations = 0;

RandomKeys PlannedCall::next_random_keys() {
  static std::atomic<uint64_t> calls = 0;
  return {Options().seed, calls};
}

Plan PlannedCall::plan(const CheckedCall& call, const std::vector<Tensor>& results) {
  auto planned = std::make_shared<const PlannedCall>(call, results, Delivery::kDirect);
  if (planned->has_harmful_overlap(planned->addresses())) {
    planned = std::make_shared<const PlannedCall>(call, results, Delivery::kStaged);
  }
  planned->check_tensors(planned->addresses());
  return Plan(std::move(planned));
}

PlannedCall::PlannedCall(const CheckedCall& call, std::vector<Tensor> results, Delivery delivery)
    : op_(call.node.op),
      device_(call.device),
      delivery_(delivery),
      inputs_(call.inputs),
      results_(std::move(results)),
      operand_addresses_(call.operand_count) {
  std::vector<View> views;
  const auto expect_on_device = [&](std::string_view name, const Tensor& tensor) {
    if (tensor.device() == device_) return;
    fail<InputError>("{}: {} is on {}, but the plan's other tensors are on {}", op_->name(), name,
                     tensor.device().name(), device_.name());
  };
  for (const CheckedCall::Input& input : inputs_) {
    if (input.operand) expect_on_device(input.name, input.tensor);
    on_device_.push_back(input.tensor.device() == device_ ? input.tensor
                                                          : input.tensor.copy_to(device_));
    if (input.operand) operand_addresses_[*input.operand] = input.tensor.data();
    input_ranges_.emplace_back(input.tensor);
    // Choosing a variant reads only the elements of operands that give sizes.
    views.push_back(view_of(input.tensor));
    if (!input.gives_sizes) views.back().data = nullptr;
  }
  for (const Tensor& result : results_) {
    expect_on_device("out", result);
    result_addresses_.push_back(result.data());
    result_ranges_.emplace_back(result);
  }

  const FloatMode mode;
  CallModule found = module_for(call, results_, delivery);
  module_ = std::move(found.module);
  jit::GuardState guards;
  Cancellation cancellation;
  const int64_t before = module_->compilations();
  variant_ = module_->main().select({.inputs = views, .sizes = found.sizes}, guards, cancellation);
  compilations += module_->compilations() - before;
  bound_plan_ = variant_->program.new_bound_plan();
  bound_plan_->set_sizes(guards.sizes);
  in_place_.resize(inputs_.size());
  for (int i = 0; i < count_of(inputs_); ++i) in_place_[i] = works_in_place(i);
}

size_t PlannedCall::workspace_bytes() const {
  const int64_t bytes = bound_plan_->arena_bytes();
  return bytes == 0 ? 0 : checked_add(bytes, kAlignment - 1);
}

void PlannedCall::check(const Addresses& addresses, void* workspace, size_t bytes) const {
  if (workspace_bytes() > (workspace == nullptr ? 0 : bytes)) {
    fail<InputError>("{}: the plan needs a workspace of {} bytes, and got {}", op_->name(),
                     workspace_bytes(), workspace == nullptr ? "null" : std::to_string(bytes));
  }
  if (workspace_bytes() > 0) check_memory("the workspace", workspace);
  check_tensors(addresses);
}

void PlannedCall::check_tensors(const Addresses& addresses) const {
  if (addresses.operands.size() != operand_addresses_.size() ||
      addresses.results.size() != results_.size()) {
    fail<InputError>("{}: the plan needs addresses for {} operands and {} results", op_->name(),
                     operand_addresses_.size(), results_.size());
  }
  const auto check_one = [&](std::string_view name, const Tensor& tensor, const ByteRange& range,
                             const void* address) {
    const bool is_usable =
        address != nullptr && (as_number(address) & (dtype_size(tensor.dtype()) - 1)) == 0;
    if (range.end == 0) return;
    if (is_usable) return check_memory(name, address);
    fail<InputError>("{}: the address of {} is null, or not aligned for {}", op_->name(), name,
                     dtype_name(tensor.dtype()));
  };
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const auto& input = inputs_[i];
    if (!input.operand) continue;
    const void* address = addresses.operands[*input.operand];
    check_one(input.name, input.tensor, input_ranges_[i], address);
    const int64_t alignment = variant_->program.alignment(static_cast<int>(i));
    if (input_ranges_[i].end == 0 || (as_number(address) & (alignment - 1)) == 0) continue;
    fail<InputError>("{}: the address of {} must be a multiple of {} on {}", op_->name(),
                     input.name, alignment, device_.name());
  }
  for (size_t i = 0; i < results_.size(); ++i) {
    check_one("out", results_[i], result_ranges_[i], addresses.results[i]);
    for (size_t j = 0; j < i; ++j) {
      if (!result_ranges_[i].meets(addresses.results[i], result_ranges_[j], addresses.results[j]))
        continue;
      fail<InputError>("{}: two of its results overlap", op_->name());
    }
  }
  if (has_harmful_overlap(addresses)) {
    fail<InputError>("{}: out overlaps an input, which it did not when the plan was made",
                     op_->name());
  }
}

// A kernel that touched the host's memory would break the GPU's context for the whole process.
void PlannedCall::check_memory(std::string_view name, const void* address) const {
  if (device_.is_host() || module_->resources().device->can_address(address)) return;
  fail<InputError>("{}: {} is not in the memory of {}", op_->name(), name, device_.name());
}

void PlannedCall::execute(const Addresses& addresses, void* workspace) const {
  const runtime::QueuePtr queue = module_->resources().device->open_queue({});
  for (const void* address : addresses.operands) queue->follow_caller(address);
  for (const void* address : addresses.results) queue->follow_caller(address);
  queue->follow_caller(workspace);
  enqueue(addresses, workspace, *queue);
  queue->wait();
}

void PlannedCall::record_stream(void* stream) const {
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (!inputs_[i].operand)
      module_->resources().device->record_stream(on_device_[i].data(), stream);
  }
}

void PlannedCall::enqueue(const Addresses& addresses, void* workspace,
                          runtime::Queue& queue) const {
  std::vector<View> views = map_to_vector(on_device_, view_of);
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (const std::optional<int> operand = inputs_[i].operand) {
      views[i].data = static_cast<std::byte*>(addresses.operands[*operand]);
    } else {
      views[i].mirror = static_cast<std::byte*>(inputs_[i].tensor.data());
    }
  }
  Cancellation cancellation;
  runtime::Run run{module_->resources(), queue, cancellation, next_random_keys()};
  std::vector<ResultBuffer> buffers = make_result_buffers(results_.size(), run.results());
  std::byte nowhere{};
  for (size_t i = 0; i < buffers.size(); ++i) {
    auto* address = static_cast<std::byte*>(addresses.results[i]);
    buffers[i].fix(
        {results_[i].dtype(), results_[i].shape(), address != nullptr ? address : &nowhere});
  }
  auto* arena = static_cast<std::byte*>(workspace);
  if (arena != nullptr) arena += -as_number(arena) & (kAlignment - 1);
  const FloatMode mode;
  runtime::Frame(variant_->program, run, *bound_plan_, arena)
      .execute({.inputs = views, .results = addresses_of(buffers)});
}

bool PlannedCall::has_harmful_overlap(const Addresses& addresses) const {
  for (size_t i = 0; i < inputs_.size() && delivery_ == Delivery::kDirect; ++i) {
    if (!inputs_[i].operand) continue;
    const void* from = addresses.operands[*inputs_[i].operand];
    for (size_t j = 0; j < results_.size(); ++j) {
      const bool is_harmless = in_place_[i] && from == addresses.results[j];
      if (!is_harmless && input_ranges_[i].meets(from, result_ranges_[j], addresses.results[j])) {
        return true;
      }
    }
  }
  return false;
}

// Whether the program is one loop that reads each element of the input only to write the result's
// element at the same place.
bool PlannedCall::works_in_place(int input) const {
  const exec::ExecutionPlan& plan = variant_->compiled.plan;
  if (plan.steps.size() != 1 || plan.launches.size() != 1 || results_.size() != 1) return false;
  const exec::Launch& launch = plan.launches[0];
  const loop::Stage& stage = launch.kernel.stages[0];
  if (launch.kernel.stages.size() != 1 || stage.kind != loop::Stage::Kind::kMap) return false;
  return std::ranges::all_of(stage.body, [&](const loop::Instruction& load) {
    if (load.op != loop::Op::kLoad || launch.arrays[load.ref] != plan.inputs[input]) return true;
    return load.index == stage.store().index &&
           dtype_size(load.dtype) == dtype_size(stage.store().dtype);
  });
}

}  // namespace frit::eager
