#include "driver/single_call.h"

#include <algorithm>

#include "base/checked.h"
#include "base/errors.h"
#include "base/ranges.h"
#include "runtime/float_mode.h"
#include "runtime/frame.h"

namespace frit::driver {
namespace {

int64_t as_number(const void* address) { return reinterpret_cast<intptr_t>(address); }

}  // namespace

std::atomic<int64_t> SingleCall::compilations = 0;

Draws SingleCall::next_draws() {
  static std::atomic<uint64_t> calls = 0;
  return {Options().seed, calls};
}

Plan SingleCall::plan(const CallArguments& call, const std::vector<Tensor>& results) {
  auto planned = std::make_shared<const SingleCall>(call, results, Delivery::kDirect);
  if (planned->has_harmful_overlap(planned->addresses())) {
    planned = std::make_shared<const SingleCall>(call, results, Delivery::kStaged);
  }
  planned->check_tensors(planned->addresses());
  return Plan(std::move(planned));
}

SingleCall::SingleCall(const CallArguments& call, std::vector<Tensor> results, Delivery delivery)
    : op_(call.node.op),
      delivery_(delivery),
      inputs_(call.inputs),
      results_(std::move(results)),
      operand_addresses_(call.operand_count) {
  std::vector<View> views;
  for (const CallArguments::Input& input : inputs_) {
    if (input.operand) operand_addresses_[*input.operand] = input.tensor.data();
    input_reaches_.emplace_back(input.tensor);
    // Choosing a variant reads no elements but those that give sizes.
    views.push_back(view_of(input.tensor));
    if (!input.gives_sizes) views.back().data = nullptr;
  }
  for (const Tensor& result : results_) {
    result_addresses_.push_back(result.data());
    result_reaches_.emplace_back(result);
  }

  const runtime::StandardFloatMode mode;
  CallModule found = module_for(call, results_, delivery);
  module_ = std::move(found.module);
  Reading reading;
  Watch watch;
  const int64_t before = module_->compilations();
  variant_ = module_->main().select({.inputs = views, .sizes = found.sizes}, reading, watch);
  compilations += module_->compilations() - before;
  schedule_.emplace(variant_->program.plan(), call.threads);
  schedule_->set_sizes(reading.sizes);
  in_place_.resize(inputs_.size());
  for (int i = 0; i < count_of(inputs_); ++i) in_place_[i] = works_in_place(i);
}

size_t SingleCall::workspace_bytes() const {
  const int64_t bytes = schedule_->arena_bytes();
  return bytes == 0 ? 0 : checked_add(bytes, kAlignment - 1);
}

void SingleCall::check(const Addresses& addresses, void* workspace, size_t bytes) const {
  if (workspace_bytes() > (workspace == nullptr ? 0 : bytes)) {
    fail<InputError>("{}: the plan needs a workspace of {} bytes, and got {}", op_->name(),
                     workspace_bytes(), workspace == nullptr ? "null" : std::to_string(bytes));
  }
  check_tensors(addresses);
}

void SingleCall::check_tensors(const Addresses& addresses) const {
  if (addresses.operands.size() != operand_addresses_.size() ||
      addresses.results.size() != results_.size()) {
    fail<InputError>("{}: the plan needs addresses for {} operands and {} results", op_->name(),
                     operand_addresses_.size(), results_.size());
  }
  const auto check_one = [&](std::string_view name, const Tensor& tensor, const Reach& reach,
                             const void* address) {
    const bool is_usable =
        address != nullptr && (as_number(address) & (dtype_size(tensor.dtype()) - 1)) == 0;
    if (is_usable || reach.end == 0) return;
    fail<InputError>("{}: the address of {} is null, or not aligned for {}", op_->name(), name,
                     dtype_name(tensor.dtype()));
  };
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const auto& input = inputs_[i];
    if (input.operand)
      check_one(input.name, input.tensor, input_reaches_[i], addresses.operands[*input.operand]);
  }
  for (size_t i = 0; i < results_.size(); ++i) {
    check_one("out", results_[i], result_reaches_[i], addresses.results[i]);
    for (size_t j = 0; j < i; ++j) {
      if (!result_reaches_[i].meets(addresses.results[i], result_reaches_[j], addresses.results[j]))
        continue;
      fail<InputError>("{}: two of its results overlap", op_->name());
    }
  }
  if (has_harmful_overlap(addresses)) {
    fail<InputError>("{}: out overlaps an input, which it did not when the plan was made",
                     op_->name());
  }
}

void SingleCall::execute(const Addresses& addresses, void* workspace) const {
  const std::vector<View> views = map_to_vector(inputs_, [&](const CallArguments::Input& input) {
    View view = view_of(input.tensor);
    if (input.operand) view.data = static_cast<std::byte*>(addresses.operands[*input.operand]);
    return view;
  });
  Watch watch;
  runtime::Run run{module_->resources(), watch, next_draws()};
  std::vector<Slot> slots = make_slots(results_.size(), run.results());
  std::byte nowhere{};
  for (size_t i = 0; i < slots.size(); ++i) {
    auto* address = static_cast<std::byte*>(addresses.results[i]);
    slots[i].fix(
        {results_[i].dtype(), results_[i].shape(), address != nullptr ? address : &nowhere});
  }
  auto* arena = static_cast<std::byte*>(workspace);
  if (arena != nullptr) arena += -as_number(arena) & (kAlignment - 1);
  const runtime::StandardFloatMode mode;
  runtime::Frame(variant_->program, run, *schedule_, arena).execute(views, addresses_of(slots));
}

bool SingleCall::has_harmful_overlap(const Addresses& addresses) const {
  for (size_t i = 0; i < inputs_.size() && delivery_ == Delivery::kDirect; ++i) {
    if (!inputs_[i].operand) continue;
    const void* from = addresses.operands[*inputs_[i].operand];
    for (size_t j = 0; j < results_.size(); ++j) {
      const bool is_harmless = in_place_[i] && from == addresses.results[j];
      if (!is_harmless && input_reaches_[i].meets(from, result_reaches_[j], addresses.results[j])) {
        return true;
      }
    }
  }
  return false;
}

// Whether the program is one loop that reads each element of the input only to write the same one.
bool SingleCall::works_in_place(int input) const {
  const loop::Plan& plan = variant_->program.plan();
  if (plan.steps.size() != 1 || plan.launches.size() != 1 || results_.size() != 1) return false;
  const loop::Launch& launch = plan.launches[0];
  const loop::Stage& stage = launch.kernel.stages[0];
  if (launch.kernel.stages.size() != 1 || stage.kind != loop::Stage::Kind::kMap) return false;
  return std::ranges::all_of(stage.body, [&](const loop::Instruction& load) {
    if (load.op != loop::Op::kLoad || launch.arrays[load.slot] != plan.inputs[input]) return true;
    return load.index == stage.store().index &&
           dtype_size(load.dtype) == dtype_size(stage.store().dtype);
  });
}

}  // namespace frit::driver
