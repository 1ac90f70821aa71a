#include "compiled_part.h"

#include <string>
#include <unordered_map>
#include <utility>

#include "status.h"
#include "values.h"

namespace frit::provider {
namespace {

std::vector<size_t> positions_among(const std::vector<Ort::ConstValueInfo>& values,
                                    const std::vector<TensorInfo>& ports) {
  std::unordered_map<std::string, size_t> by_name;
  for (size_t i = 0; i < values.size(); ++i) by_name.emplace(values[i].GetName(), i);
  std::vector<size_t> positions;
  positions.reserve(ports.size());
  for (const TensorInfo& port : ports) positions.push_back(by_name.at(port.name));
  return positions;
}

}  // namespace

CompiledPart::CompiledPart(Model model, Ort::ConstNode fused,
                           std::shared_ptr<SessionThreads> threads)
    : OrtNodeComputeInfo{.ort_version_supported = ORT_API_VERSION},
      model_(std::move(model)),
      inputs_(positions_among(fused.GetInputs(), model_.inputs())),
      outputs_(positions_among(fused.GetOutputs(), model_.outputs())),
      threads_(std::move(threads)) {
  CreateState = [](OrtNodeComputeInfo*, OrtNodeComputeContext*, void** state) {
    *state = nullptr;
    return OrtStatusPtr{};
  };
  ReleaseState = [](OrtNodeComputeInfo*, void*) {};
  Compute = [](OrtNodeComputeInfo* self, void*, OrtKernelContext* context) {
    return status_of([&] { static_cast<CompiledPart*>(self)->run(Ort::KernelContext(context)); });
  };
}

// An output that the user has bound to an input's memory comes back as that memory, which makes it
// a fixed buffer for a decoder's cache.
void CompiledPart::run(Ort::KernelContext context) const {
  Inputs inputs;
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const TensorInfo& input = model_.inputs()[i];
    inputs.emplace(input.name, tensor_of(context.GetInput(inputs_[i]), input.dtype));
  }
  RunOptions options{.executor = threads_->executor(context)};
  const auto shapes = model_.output_shapes(inputs);
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const TensorInfo& output = model_.outputs()[i];
    if (!shapes[i] || output.dtype == DType::kString) continue;
    void* const memory = context.GetOutput(outputs_[i], *shapes[i]).GetTensorMutableRawData();
    options.out.emplace(output.name, Tensor(output.dtype, *shapes[i], memory));
  }
  const std::vector<Output> results = model_.run(inputs, options);
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const auto& [name, tensor] = results[i];
    if (!options.out.contains(name)) fill(context.GetOutput(outputs_[i], tensor.shape()), tensor);
  }
}

}  // namespace frit::provider
