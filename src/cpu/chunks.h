// How a long sum is cut into chunks. The cuts depend on the extents alone, so no thread count or
// tile size changes the result.
#pragma once

#include <cstdint>

#include "sym/expr.h"

namespace frit::cpu {

/// A float32 total drifts as the terms become small beside the total: four million tenths come out
/// 4% short. So one running total takes at most this many terms, and loses at most 6e-5 of itself.
inline constexpr int64_t kMaxChunkTerms = 1024;

/// How many steps of a loop go in a chunk of at most `limit` points, if each step has `inner`
/// points. The length is 1 if one step has too many points, and the loops inside then have to be
/// cut too.
inline sym::Expr chunk_length(int64_t limit, const sym::Expr& inner) {
  return sym::max(sym::floor_div(limit, sym::max(inner, 1)), 1);
}

}  // namespace frit::cpu
