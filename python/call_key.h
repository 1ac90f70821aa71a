// Which calls can share a plan.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "parameters.h"

namespace frit::python {

/// Bytes that hold all that a plan depends on, so that calls with equal keys differ only in their
/// addresses. A call that no cached plan should serve has no key. Such a call has an unaligned
/// tensor, or a result that overlaps another tensor without being the very same view as an operand.
std::optional<std::string> key_of(const Parameters& parameters, const Arguments& arguments,
                                  const std::vector<Tensor>& results);

}  // namespace frit::python
