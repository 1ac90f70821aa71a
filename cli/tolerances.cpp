#include "tolerances.h"

#include <algorithm>

#include "frit/graph.h"

namespace frit::cli {
namespace {

// A last bit can move a value to the next of 255 quantisation steps, and later layers spread that
// error.
constexpr double kQuantizedTolerance = 0.25;
constexpr double kQuantizedSteps = 4;

// An element near 0 is often the difference of large elements, and has their error. The largest
// element may come from a mask, so "large" is a few times the median.
constexpr double kLargeOverTypical = 4;

// A last bit of a float32 can tip the rounding of a cast, so a 16-bit type gets ten of its steps.
double tolerance_of(DType dtype) {
  switch (dtype) {
    case DType::kFloat64: return 1e-9;
    case DType::kFloat32: return 1e-3;
    case DType::kFloat16: return 0.01;
    case DType::kBFloat16: return 0.08;
    default: return 0;
  }
}

// DequantizeLinear does not count as quantising: it rounds nothing that a pass could change.
bool quantizes(std::string_view op) {
  const auto has = [&](std::string_view part) { return op.find(part) != std::string_view::npos; };
  return has("Quantize") || has("QLinear") || has("QGemm");
}

}  // namespace

Tolerances::Tolerances(const Arguments& arguments)
    : relative_(arguments.relative_tolerance), absolute_(arguments.absolute_tolerance) {
  for (const Node& node : load_graph(arguments.model).nodes()) {
    quantizes_ = quantizes_ || quantizes(node.op());
    for (const Value& result : node.results()) {
      if (const auto dtype = result.dtype()) coarsest_ = std::max(coarsest_, tolerance_of(*dtype));
    }
  }
  if (quantizes_) coarsest_ = std::max(coarsest_, kQuantizedTolerance);
}

Tolerance Tolerances::for_output(const Tensor& expected) const {
  const DType dtype = expected.dtype();
  const bool is_float = tolerance_of(dtype) > 0;
  if (!relative_ && quantizes_ && (dtype == DType::kInt8 || dtype == DType::kUInt8)) {
    return {0, absolute_.value_or(kQuantizedSteps)};
  }
  const double relative =
      relative_.value_or(is_float ? std::max(coarsest_, tolerance_of(dtype)) : 0);
  return {relative, absolute_.value_or(relative * kLargeOverTypical * typical_magnitude(expected))};
}

}  // namespace frit::cli
