// The inputs of a call that are on a GPU.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "frit/model.h"

namespace frit::driver {

/// Refuses a tensor that is neither on the host nor in the memory of the model's device. `role` is
/// "input" or "out".
void check_device(const Tensor& tensor, std::string_view role, const std::string& name,
                  Device model_device);

/// Replaces each input on a GPU that kernels cannot read in place by a dense copy there. Returns
/// the bytes of the copies.
int64_t make_dense_on_device(std::vector<Tensor>& inputs, int64_t memory_limit);

}  // namespace frit::driver
