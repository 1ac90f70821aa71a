#include "containers.h"

#include <algorithm>

#include "frit/plan.h"

namespace frit::cli {
namespace {

template <typename Number>
Tensor tensor_of(DType dtype, std::vector<int64_t> shape, const std::vector<Number>& numbers) {
  Tensor tensor = Tensor::empty(dtype, std::move(shape));
  std::ranges::copy(numbers, static_cast<Number*>(tensor.data()));
  return tensor;
}

void add_sequence_of(const Tensor& entry, const ContainerInfo& sequence, Inputs& inputs) {
  const Tensor length = tensor_of<int64_t>(DType::kInt64, {1}, {entry.size()});
  inputs.emplace(sequence.parts[0], evaluate("Reshape", {entry, length}, {{"allowzero", 1}})[0]);
  std::vector<int64_t> row = entry.shape();
  row.insert(row.begin(), std::ssize(row));
  inputs.emplace(sequence.parts[1], tensor_of(DType::kInt64, {1, std::ssize(row)}, row));
}

}  // namespace

ContainerInputs::ContainerInputs(const Model& model, const Inputs& given)
    : inputs_(model.inputs()) {
  using Kind = ContainerInfo::Kind;
  for (const ContainerInfo& container : model.input_containers()) {
    const auto is_given_apart = [&](const std::string& part) {
      const bool is_flag = container.is_optional && part == container.parts.back();
      return part != container.element.name && !is_flag && given.contains(part);
    };
    if (container.kind != Kind::kTensor && container.kind != Kind::kSequence) continue;
    if (std::ranges::any_of(container.parts, is_given_apart)) continue;
    const auto first = std::ranges::find(inputs_, container.parts[0], &TensorInfo::name);
    *first = container.element;
    const bool keeps_flag = container.is_optional && given.contains(container.parts.back());
    inputs_.erase(first + 1, first + std::ssize(container.parts) - (keeps_flag ? 1 : 0));
    containers_.push_back(container);
  }
}

Inputs ContainerInputs::spread(Inputs inputs) const {
  for (const ContainerInfo& container : containers_) {
    if (container.kind == ContainerInfo::Kind::kSequence)
      add_sequence_of(inputs.extract(container.element.name).mapped(), container, inputs);
    if (container.is_optional)
      inputs.emplace(container.parts.back(), tensor_of<bool>(DType::kBool, {}, {true}));
  }
  return inputs;
}

}  // namespace frit::cli
