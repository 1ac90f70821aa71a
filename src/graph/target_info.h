// All that the passes know of a target.
#pragma once

#include <cstdint>
#include <optional>

#include "frit/dtype.h"

namespace frit::graph {

/// What Winograd's method costs on a target, in the time of one multiply-add.
struct WinogradCosts {
  /// Transforming a value and passing it through memory.
  double transform = 0;
  /// Fetching a weight, which overlaps with the arithmetic.
  double fetch = 0;
  /// With fewer channels, the method is not used.
  int64_t least_channels = 1;
};

struct TargetInfo {
  /// Whether convolutions are faster with the channel axis innermost.
  bool prefers_channels_last = true;
  /// How many sums lie side by side in one vector.
  int64_t lanes = 1;
  /// How many products of bytes one `Op::kDot` should add: 2 or 4, or 0 if the target lacks that.
  int64_t dot_terms = 0;
  /// The bytes that such a dot product wants on its left. Its right operand is signed.
  DType dot_bytes = DType::kUInt8;
  /// Whether sums of bytes that are scaled block by block are faster than floats.
  bool has_block_dots = false;
  /// Whether the target has memory of its own and many thousands of threads, as a GPU has. A native
  /// kernel then costs two copies, and a few long reductions leave most of the threads idle.
  bool is_accelerator = false;
  /// Empty if the target always takes the direct sum.
  std::optional<WinogradCosts> winograd;
};

}  // namespace frit::graph
