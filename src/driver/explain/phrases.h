// How the text and the page both name the parts of a variant.
#pragma once

#include <string>
#include <vector>

#include "driver/directory.h"

namespace frit::driver {

/// For each launch. Each distinct kernel gets a number, in the order of first use.
std::vector<int> number_kernels(const loop::Plan& plan);

/// Such as "float32[batch, 384]".
std::string types_text(const Variant& variant, const std::vector<int>& arrays);
/// Empty if it needs none.
std::string scratch_text(const Variant& variant, const loop::Launch& launch);
/// Such as "loop: function 1".
std::string routine_name(const Variant& variant, const loop::Routine& routine,
                         const Directory& directory);
/// The guards, or the requirements, each with the node that asked.
std::vector<std::string> check_lines(const sym::Contract& contract, sym::Check::Kind kind);
std::vector<std::string> abbreviation_lines(const sym::Contract& contract);

}  // namespace frit::driver
