// Chooses the parts of a graph that Frit runs.
#pragma once

#include <onnxruntime_cxx_api.h>

#include <vector>

#include "part.h"

namespace frit::provider {

/// The fewest parts that hold the nodes that Frit supports. No path leaves a part and comes back to
/// it. A body has no parts if Frit supports the whole node that holds the body. The log gets the
/// reason for each node that is left out.
std::vector<Part> supported_parts(Ort::ConstGraph graph, Host& host);

}  // namespace frit::provider
