#include "graph/elements.h"

#include <algorithm>

#include "base/fail.h"

namespace frit::graph {
namespace {

struct ConstantMaker {
  ConstantPtr operator()(int64_t number) const {
    return scalar(Scalar::from_integer(DType::kInt64, number));
  }
  ConstantPtr operator()(double number) const {
    return scalar(Scalar::from_real(DType::kFloat32, number));
  }
  ConstantPtr operator()(const Integers& numbers) const {
    return Constant::of(DType::kInt64, numbers);
  }
  ConstantPtr operator()(const Reals& numbers) const {
    return Constant::of(DType::kFloat32, std::vector<float>(numbers.begin(), numbers.end()));
  }
  ConstantPtr operator()(const std::string& text) const { return strings({}, {text}); }
  ConstantPtr operator()(const Texts& texts) const {
    return strings({count_of(texts)}, {texts.begin(), texts.end()});
  }
  ConstantPtr operator()(const ConstantPtr& constant) const { return constant; }
  ConstantPtr operator()(DType /*dtype*/) const { return nullptr; }
  ConstantPtr operator()(const Shape& /*sizes*/) const { return nullptr; }

  static ConstantPtr scalar(Scalar value) { return Constant::of(value.dtype(), {}, {&value, 1}); }
  static ConstantPtr strings(Integers shape, const std::vector<std::string_view>& texts) {
    return std::make_shared<const Constant>(Tensor::of_strings(std::move(shape), texts));
  }
};

template <typename List, typename Element>
List list_of(const Tensor& tensor) {
  const auto* first = static_cast<const Element*>(tensor.data());
  return List(first, first + tensor.size());
}

}  // namespace

ConstantPtr as_constant(const Attribute& attribute, std::string_view origin) {
  try {
    return std::visit(ConstantMaker{}, attribute);
  } catch (const InputError& error) {
    fail<ModelError>("in node {}, {}", origin, error.what());
  }
}

Attribute as_written(const OpDef& op, std::string_view name, const Attribute& held) {
  const auto wanted = std::ranges::find(op.attributes(), name, &AttributeDef::name);
  const auto* constant = std::get_if<ConstantPtr>(&held);
  if (constant == nullptr || !wanted->gives_elements) return held;
  const Tensor tensor = (*constant)->to_tensor();
  if (tensor.dtype() == DType::kInt64) return list_of<Integers, int64_t>(tensor);
  if (tensor.dtype() == DType::kFloat32) return list_of<Reals, float>(tensor);
  const std::vector<std::string_view> texts = tensor.strings();
  if (tensor.shape().empty()) return std::string(texts[0]);
  return Texts(texts.begin(), texts.end());
}

}  // namespace frit::graph
