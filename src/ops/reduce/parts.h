// A long reduction with few results, in two steps that each have work for many threads.
#pragma once

#include <optional>
#include <string_view>

#include "ops/common.h"

namespace frit::ops {

/// How a `reduce` of this kind combines two elements.
Op combination_of(std::string_view how);

/// The same as `reduce`, as a reduction of parts and a reduction of the parts' results. Gives
/// nothing unless the axes are neighbours that may be long, and the results are known to be few.
std::optional<Handle> reduce_in_parts(Handle x, std::string_view how, const Integers& axes);

}  // namespace frit::ops
