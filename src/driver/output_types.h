// The dtypes of the outputs that a file gives no type.
#pragma once

#include <span>

#include "frit/model.h"
#include "graph/draft.h"

namespace frit::driver {

/// Whether the file leaves out the type of any output.
bool has_untyped_output(const graph::Draft& draft);

/// Gives each untyped output, and each container, the dtype that its values have. `lowered` has
/// only tensors, and its outputs are `outputs`.
void infer_output_dtypes(graph::Draft lowered, std::span<TensorInfo> outputs,
                         std::span<ContainerInfo> containers);

}  // namespace frit::driver
