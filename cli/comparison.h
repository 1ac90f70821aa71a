// How far one result is from another, and which step of the optimiser is to blame.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "preview.h"

namespace frit::cli {

/// An element agrees if it is within absolute + relative * |expected| of the expected one.
struct Tolerance {
  double relative = 0;
  double absolute = 0;
};

struct Discrepancy {
  std::vector<int64_t> index;
  Element found;
  Element expected;
  /// Infinite if only one of the two is NaN.
  double error = 0;
  double allowed = 0;
};

struct Comparison {
  /// How many elements do not agree.
  int64_t count = 0;
  /// The one of those that is furthest past its tolerance, or if all agree the one with the
  /// greatest error. There is none if all are equal.
  std::optional<Discrepancy> worst;
};

/// For contiguous tensors of one dtype and shape. NaN equals NaN.
Comparison compare(const Tensor& found, const Tensor& expected, const Tolerance& tolerance);

/// The median magnitude of the elements that are finite and not zero, or 0 if there are none.
double typical_magnitude(const Tensor& tensor);

/// Says whether the answer is wrong with these passes left out.
using Trial = std::function<bool(const std::vector<std::string>& disabled)>;

/// For an answer that is wrong with all the passes on. Turns them on in order, and names the first
/// that makes it so. That is "fusion" if it is wrong with none.
std::string find_culprit(const std::vector<std::string>& passes, const Trial& is_wrong);

}  // namespace frit::cli
