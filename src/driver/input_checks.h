// Checks what a user passes against what the model declares. Every refusal is an InputError.
#pragma once

#include <span>
#include <vector>

#include "frit/model.h"
#include "os/cancellation.h"

namespace frit::driver {

/// The shape as text, such as "[batch, 3, ?]".
std::string shape_text(const std::vector<Dimension>& shape);

/// `role` is "input" or "output".
int position_of(std::span<const TensorInfo> declared, const std::string& name,
                std::string_view role);

/// The inputs in the order of `declared`.
std::vector<Tensor> checked_inputs(std::span<const TensorInfo> declared, const Inputs& given);

/// The positions in `declared` of the outputs that the call asks for.
std::vector<int> chosen_outputs(std::span<const TensorInfo> declared, const OutputNames& asked);

/// Checks that the call asks for each output that it gives a tensor for.
void check_out_is_asked_for(std::span<const TensorInfo> declared, const RunOptions& options);

std::optional<Seconds> checked_timeout(const RunOptions& options);

}  // namespace frit::driver
