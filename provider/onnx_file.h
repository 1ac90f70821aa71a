// A part of ONNX Runtime's graph, written as an ONNX model for Frit to read.
#pragma once

#include <onnxruntime_cxx_api.h>

#include <cstddef>
#include <functional>
#include <span>
#include <string>

#include "frit/model.h"
#include "part.h"

namespace frit::provider {

class OnnxFile {
 public:
  /// `graph` gives the opsets. Only the inputs for which `declares_shape` is true get their shapes.
  OnnxFile(Host& host, Ort::ConstGraph graph, const Part& part,
           const std::function<bool(const std::string& name)>& declares_shape);

  std::span<const std::byte> bytes() const { return std::as_bytes(std::span(bytes_)); }
  /// The initializers' elements, which stay in the graph's memory.
  const ExternalData& weights() const { return weights_; }

 private:
  std::string bytes_;
  ExternalData weights_;
};

}  // namespace frit::provider
