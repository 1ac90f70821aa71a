// A model's inputs and outputs that are containers. Each becomes the ports for its parts, which
// `ContainerInfo` describes.
#pragma once

#include "containers/lowered_value.h"

namespace frit::containers {

/// Adds the input's parts to the writer's scope, and lists them in `container`.
LoweredValue add_input_parts(ContainerInfo& container, const DraftWriter& writer);

/// Adds the output's parts to the writer's scope. The value decides the kind, and the port's
/// declaration decides whether the output is optional.
ContainerInfo add_output_parts(const graph::Draft::Port& port, const LoweredValue& lowered,
                               const DraftWriter& writer);

/// Whether an output is declared an optional, or has no declared type and its value is one.
bool gives_optional(const graph::Draft::Port& port, const LoweredValue& lowered);

}  // namespace frit::containers
