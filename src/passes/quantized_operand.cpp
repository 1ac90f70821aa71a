#include "passes/quantized_operand.h"

#include <array>

namespace frit::passes {
namespace {

using graph::Handle;

constexpr auto kReshapes =
    std::to_array<std::string_view>({"Reshape", "Flatten", "Squeeze", "Unsqueeze"});
// Exporters put a view or two between a DequantizeLinear and its reader. With this limit, a chain
// of views with many readers takes linear time.
constexpr int kMaxViews = 4;

Handle with_rank(Handle parameter, int rank) {
  if (parameter.rank() == 0) return parameter;
  graph::Shape shape = parameter.shape();
  shape.insert(shape.begin(), rank - parameter.rank(), 1);
  return ops::reshape(parameter, shape);
}

std::optional<QuantizedOperand> behind_views(const Match& match, int operand, int views) {
  if (!match.has(operand) || match.dtype(operand) != DType::kFloat32) return std::nullopt;
  if (const std::optional<Match> source = match.producer(operand, "DequantizeLinear")) {
    if (!ops::kByteTypes.contains(source->dtype(0)) || is_narrow(source->dtype(1)))
      return std::nullopt;
    const auto [scale, zero_point] = ops::dequantization_of(*source);
    const int rank = source->rank(0);
    return QuantizedOperand{source->input(0),
                            {ops::widen(with_rank(scale, rank)), with_rank(zero_point, rank)},
                            source->constant(1)};
  }
  const std::optional<Match> view = match.producer(operand);
  if (!view || views == 0) return std::nullopt;
  const bool permutes = view->node().op->name() == "Transpose";
  if (!permutes && !contains(kReshapes, view->node().op->name())) return std::nullopt;
  std::optional<QuantizedOperand> found = behind_views(*view, 0, views - 1);
  if (!found) return std::nullopt;
  if (permutes) return found->transposed(view->node().attributes);
  if (found->quantization.scale.rank() > 0 || found->quantization.zero_point.rank() > 0)
    return std::nullopt;
  found->bytes = ops::reshape(found->bytes, match.shape(operand));
  return found;
}

}  // namespace

bool QuantizedOperand::varies_only_along(std::optional<int> axis) const {
  for (const Handle parameter : {quantization.scale, quantization.zero_point}) {
    for (int i = 0; i < parameter.rank(); ++i) {
      const bool is_whole = i == axis && parameter.shape()[i] == bytes.shape()[i];
      if (parameter.shape()[i] != 1 && !is_whole) return false;
    }
  }
  return true;
}

bool QuantizedOperand::all_scales(bool (*predicate)(double)) const {
  for (int64_t i = 0; scales && i < scales->size(); ++i) {
    if (!predicate(scales->element(i).real())) return false;
  }
  return scales != nullptr;
}

QuantizedOperand QuantizedOperand::transposed(const graph::Attributes& attributes) const {
  const auto permuted = [&](Handle x) {
    return x.rank() == 0 ? x : graph::call("Transpose", {x}, attributes);
  };
  return {
      permuted(bytes), {permuted(quantization.scale), permuted(quantization.zero_point)}, scales};
}

std::optional<QuantizedOperand> quantized_operand(const Match& match, int operand) {
  return behind_views(match, operand, kMaxViews);
}

}  // namespace frit::passes
