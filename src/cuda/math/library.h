// The functions of the C math library that generated code calls, for a GPU, which has no such
// library. Each result is within 2 parts in 10^15 of the true value, and fmod is exact.
#pragma once

#include <span>
#include <string_view>

#include "codegen/llvm/emitter.h"

namespace frit::cuda {

/// Emits the body of a function that codegen/math.h calls, such as "exp" or "powf".
codegen::Value emit_library_function(std::string_view name,
                                     std::span<const codegen::Value> arguments);

}  // namespace frit::cuda
