// Kernels as text. The text is complete: two kernels that print alike compute alike.
#pragma once

#include <string>

#include "base/hash.h"
#include "loop/ir.h"

namespace frit::loop {

std::string to_string(const Kernel& kernel);

/// The axes as text, such as "(i0 < s0, i1 < 3)".
std::string axes_text(const std::vector<Axis>& axes);
/// A line for each instruction.
std::string body_text(const Body& body, std::string_view indent);

/// Stands for the kernel's content, for sharing its code.
inline Digest digest(const Kernel& kernel) { return frit::digest(to_string(kernel)); }

/// The kinds of the kernel's stages, such as "map, contract".
std::string stage_names(const Kernel& kernel);

}  // namespace frit::loop
