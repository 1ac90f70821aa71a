#include "driver/device_inputs.h"

#include "base/fail.h"
#include "hardware/hardware.h"
#include "tensor/memory_budget.h"
#include "tensor/tensor.h"

namespace frit::driver {

void check_device(const Tensor& tensor, std::string_view role, const std::string& name,
                  Device model_device) {
  if (tensor.device().is_host()) return;
  if (tensor.device() == model_device) {
    return hardware::check_memory(tensor, fmt::format("{} '{}'", role, name));
  }
  fail<InputError>(
      "{0} '{1}' is on {2}, but the model is on {3}: copy it, or load the model with the device "
      "{2}",
      role, name, tensor.device().name(), model_device.name());
}

int64_t make_dense_on_device(std::vector<Tensor>& inputs, int64_t memory_limit) {
  MemoryBudget budget(memory_limit);
  int64_t total = 0;
  for (Tensor& input : inputs) {
    if (input.device().is_host() || is_dense(input)) continue;
    const int64_t bytes = byte_count(input.dtype(), input.shape());
    budget.claim(bytes);
    total += bytes;
    input = input.copy_to(input.device());
  }
  return total;
}

}  // namespace frit::driver
