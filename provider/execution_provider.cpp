#include "execution_provider.h"

#include <algorithm>
#include <span>

#include "claims.h"
#include "compiled_part.h"
#include "onnx_file.h"
#include "provider_options.h"
#include "status.h"

namespace frit::provider {
namespace {

std::set<std::string> names_of(const std::vector<Ort::ConstValueInfo>& values) {
  std::set<std::string> names;
  for (const Ort::ConstValueInfo& value : values) names.insert(value.GetName());
  return names;
}

}  // namespace

ExecutionProvider::ExecutionProvider(const OrtSessionOptions& session, const OrtLogger& logger,
                                     const char* version)
    : OrtEp{.ort_version_supported = ORT_API_VERSION},
      options_(read_options(session, kProviderName)),
      host_(session, logger, version) {
  GetName = [](const OrtEp*) noexcept { return kProviderName; };
  GetCapability = [](OrtEp* self, const OrtGraph* graph, OrtEpGraphSupportInfo* claims) noexcept {
    return status_of(
        [&] { static_cast<ExecutionProvider*>(self)->claim(Ort::ConstGraph(graph), claims); });
  };
  Compile = [](OrtEp* self, const OrtGraph** graphs, const OrtNode** fused, size_t count,
               OrtNodeComputeInfo** parts, OrtNode** /*contexts*/) noexcept {
    return status_of([&] {
      for (size_t i = 0; i < count; ++i) {
        parts[i] = static_cast<ExecutionProvider*>(self)->compile(Ort::ConstGraph(graphs[i]),
                                                                  Ort::ConstNode(fused[i]));
      }
    });
  };
  ReleaseNodeComputeInfos = [](OrtEp*, OrtNodeComputeInfo** parts, size_t count) noexcept {
    for (OrtNodeComputeInfo* part : std::span(parts, count)) {
      delete static_cast<CompiledPart*>(part);
    }
  };
}

void ExecutionProvider::claim(Ort::ConstGraph graph, OrtEpGraphSupportInfo* claims) {
  const bool is_body = graph.GetParentNode() != nullptr;
  model_inputs_ = is_body ? std::set<std::string>() : names_of(graph.GetInputs());
  const std::vector<Part> parts = supported_parts(graph, host_);
  is_whole_model_ =
      !is_body && parts.size() == 1 && parts[0].nodes.size() == graph.GetNodes().size();
  for (const Part& part : parts) {
    // Frit keeps the weights packed, so ONNX Runtime may free its own, unless some are inputs.
    const OrtNodeFusionOptions fusion{
        .ort_version_supported = ORT_API_VERSION,
        .drop_constant_initializers =
            std::ranges::none_of(part.inputs, &Ort::ConstValueInfo::IsConstantInitializer)};
    const std::vector<const OrtNode*> nodes(part.nodes.begin(), part.nodes.end());
    Ort::ThrowOnError(Ort::GetEpApi().EpGraphSupportInfo_AddNodesToFuse(claims, nodes.data(),
                                                                        nodes.size(), &fusion));
  }
}

OrtNodeComputeInfo* ExecutionProvider::compile(Ort::ConstGraph graph, Ort::ConstNode fused) {
  const std::set<std::string> outputs = names_of(fused.GetOutputs());
  const Part part(host_, graph.GetNodes(), [&](const Ort::ConstValueInfo& value) {
    return outputs.contains(value.GetName());
  });
  // ONNX Runtime checks the shapes of the model's inputs. The shapes that it infers for other
  // values rest on what the file declares, which is often wrong.
  const OnnxFile file(host_, graph, part,
                      [&](const std::string& name) { return model_inputs_.contains(name); });
  Options options = options_;
  // The rest of the model might read the rows that are skipped.
  options.skip_padding = options.skip_padding && is_whole_model_;
  return new CompiledPart(load(file.bytes(), options, file.weights()), fused, threads_);
}

}  // namespace frit::provider
