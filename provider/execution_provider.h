// One session's execution provider. ONNX Runtime shows it each graph, the innermost bodies first.
// The provider claims parts of the graph, and compiles each part as a model of its own.
#pragma once

#include <onnxruntime_cxx_api.h>

#include <memory>
#include <set>
#include <string>

#include "frit/model.h"
#include "host.h"
#include "session_threads.h"

namespace frit::provider {

inline constexpr const char* kProviderName = "FritExecutionProvider";

class ExecutionProvider : public OrtEp {
 public:
  ExecutionProvider(const OrtSessionOptions& session, const OrtLogger& logger, const char* version);

 private:
  void claim(Ort::ConstGraph graph, OrtEpGraphSupportInfo* claims);
  OrtNodeComputeInfo* compile(Ort::ConstGraph graph, Ort::ConstNode fused);

  Options options_;
  Host host_;
  std::shared_ptr<SessionThreads> threads_ = std::make_shared<SessionThreads>();
  /// What claiming has found out about the graph whose parts are compiled next. A body has none of
  /// the model's inputs.
  std::set<std::string> model_inputs_;
  bool is_whole_model_ = false;
};

}  // namespace frit::provider
