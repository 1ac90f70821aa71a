// How far one result is from another, and which step of the optimiser is to blame.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "preview.h"

namespace frit::cli {

/// An element agrees if it is within absolute + relative * |expected| of the expected element.
struct Tolerance {
  double relative = 0;
  double absolute = 0;
};

struct Discrepancy {
  std::vector<int64_t> index;
  Element found;
  Element expected;
  /// The absolute difference. Infinite if only one of `found` and `expected` is NaN.
  double error = 0;
  double allowed = 0;
};

struct Comparison {
  /// How many elements do not agree.
  int64_t count = 0;
  /// The element that is furthest past its tolerance or, if all elements agree, the element with
  /// the greatest error. Empty if all elements are equal.
  std::optional<Discrepancy> worst;
};

/// Compares contiguous tensors of the same dtype and shape. NaN equals NaN.
Comparison compare(const Tensor& found, const Tensor& expected, const Tolerance& tolerance);

/// The median magnitude of the elements that are finite and not zero, or 0 if there are none.
double typical_magnitude(const Tensor& tensor);

/// Says whether the answer is wrong with these passes left out.
using Trial = std::function<bool(const std::vector<std::string>& disabled)>;

/// Finds the pass to blame for an answer that is wrong with all the passes on. Turns the passes on
/// in order, and names the first pass that makes the answer wrong. Gives "fusion" if the answer is
/// wrong with every pass off.
std::string find_culprit(const std::vector<std::string>& passes, const Trial& is_wrong);

}  // namespace frit::cli
