// How a contraction's depth is cut into parts, and which functions take a part. The parts depend on
// the extents alone, so no thread count or tile size changes the sums.
#pragma once

#include <optional>
#include <vector>

#include "cpu/strip.h"

namespace frit::cpu {

struct ContractionParts {
  /// How much of each reduced axis is in one part. An axis that is not cut gives its own extent.
  std::vector<Expr> lengths;
  /// A part is this many columns wide, and this many strips use it while it is in cache.
  int64_t columns = 0;
  int64_t strips = 1;
  /// Multiplies a strip by the right operand as the stage stores it.
  StripCall direct;

  /// Where several strips meet a weight that has to be decoded, each part is decoded once for a
  /// group of strips.
  struct Decoding {
    StripCall decoder;
    /// Multiplies a strip by the decoded part, which is its second buffer.
    StripCall multiplier;
  };
  std::optional<Decoding> decoding;

  int strip_rows() const { return (decoding ? decoding->multiplier : direct).strip.rows; }
  std::vector<Strip> functions() const;
};

ContractionParts cut_into_parts(const loop::Stage& stage, const RegisterBlocking& blocking);

inline DType sum_type(const loop::Stage& stage) {
  return stage.inner[stage.accumulators[0].term].type();
}

}  // namespace frit::cpu
