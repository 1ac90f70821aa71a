// Also the bodies of frit/inference.h.
#include "driver/output_types.h"

#include <algorithm>

#include "base/ranges.h"
#include "builder/graph_state.h"
#include "driver/input_checks.h"
#include "frit/inference.h"
#include "onnx/import.h"
#include "ops/ops.h"

namespace frit {
namespace {

const std::vector<graph::Draft::Port>& outputs_of(const graph::Draft& draft) {
  return draft.scopes[graph::Draft::kOutermost].outputs;
}

std::vector<TensorInfo> inferred_outputs(graph::Draft draft) {
  const builder::GraphState inferred(std::move(draft));
  std::vector<TensorInfo> outputs;
  for (const graph::Draft::Port& port : outputs_of(inferred.draft())) {
    const graph::Draft::Value& value = inferred.draft().values[port.value];
    if (port.container || !value.type.dtype) continue;
    outputs.push_back({port.declared.name, *value.type.dtype, value.shape});
  }
  return outputs;
}

}  // namespace

bool driver::has_untyped_output(const graph::Draft& draft) {
  return std::ranges::any_of(outputs_of(draft), [](const graph::Draft::Port& port) {
    return !port.has_dtype && !port.container;
  });
}

void driver::infer_output_dtypes(graph::Draft lowered, std::span<TensorInfo> outputs,
                                 std::span<ContainerInfo> containers) {
  const builder::GraphState inferred(std::move(lowered));
  for (int i = 0; i < count_of(outputs); ++i) {
    outputs[i].dtype = outputs_of(inferred.draft())[i].declared.dtype;
  }
  for (ContainerInfo& container : containers) {
    const auto dtype_of_part = [&](int part) {
      return outputs[position_of(outputs, container.parts[part], "output")].dtype;
    };
    const bool has_keys = container.kind == ContainerInfo::Kind::kMap ||
                          container.kind == ContainerInfo::Kind::kSequenceOfMaps;
    if (has_keys) container.key_dtype = dtype_of_part(0);
    container.element.dtype = dtype_of_part(has_keys ? 1 : 0);
  }
}

std::vector<TensorInfo> infer_outputs(const std::filesystem::path& path) {
  return inferred_outputs(onnx::import_file(path, ops::registry(), onnx::Weights::kBorrowed));
}

std::vector<TensorInfo> infer_outputs(std::span<const std::byte> bytes) {
  return inferred_outputs(onnx::import_bytes(bytes, ops::registry()));
}

}  // namespace frit
