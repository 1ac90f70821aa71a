// A part of a graph that has been compiled, as the node that ONNX Runtime runs in the part's place.
#pragma once

#include <onnxruntime_cxx_api.h>

#include <memory>
#include <vector>

#include "frit/model.h"
#include "session_threads.h"

namespace frit::provider {

class CompiledPart : public OrtNodeComputeInfo {
 public:
  /// The model's inputs and outputs have the names of the fused node's.
  CompiledPart(Model model, Ort::ConstNode fused, std::shared_ptr<SessionThreads> threads);

 private:
  void run(Ort::KernelContext context) const;

  Model model_;
  /// Where each of the model's inputs and outputs is among the node's.
  std::vector<size_t> inputs_;
  std::vector<size_t> outputs_;
  std::shared_ptr<SessionThreads> threads_;
};

}  // namespace frit::provider
