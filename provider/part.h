// Some nodes of one of ONNX Runtime's graphs, and the values that cross their border.
#pragma once

#include <onnxruntime_cxx_api.h>

#include <functional>
#include <vector>

#include "host.h"

namespace frit::provider {

/// The node's inputs that are present, and the values that its bodies capture.
std::vector<Ort::ConstValueInfo> values_read(Ort::ConstNode node);
/// The node's outputs that are present.
std::vector<Ort::ConstValueInfo> values_written(Ort::ConstNode node);

struct Part {
  /// The nodes are in topological order. `is_output` picks among the values that they write.
  Part(Host& host, std::vector<Ort::ConstNode> members,
       const std::function<bool(const Ort::ConstValueInfo&)>& is_output);

  std::vector<Ort::ConstNode> nodes;
  /// What the nodes read from outside, each once.
  std::vector<Ort::ConstValueInfo> inputs;
  std::vector<Ort::ConstValueInfo> constants;
  std::vector<Ort::ConstValueInfo> outputs;
};

}  // namespace frit::provider
