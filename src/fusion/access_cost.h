// What fusion can tell of an access's cost before any size is known: how the elements of a vector
// lie in memory, and how often each element is read.
#pragma once

#include "fusion/stage_graph.h"

namespace frit::fusion {

/// A map interleaves an innermost axis of up to this many points. The shuffles grow quadratically.
inline constexpr int64_t kMaxInterleaved = 4;

/// How the elements lie that neighbouring points of a loop reach, from the cheapest to the dearest.
enum class Spacing : uint8_t {
  kSame,
  kAdjacent,
  /// Within a few vectors, from which a shuffle picks the elements.
  kClose,
  /// Each element takes an instruction of its own.
  kScattered,
};

Spacing spacing(sym::Facts& facts, const Expr& offset, Symbol index, int64_t lanes);

/// The value that `size` would have if every unknown size were a typical one. Only ratios of such
/// values mean anything, and only the speed of a plan may rest on them.
double likely(const Expr& size);

/// How often the stage reads each element of a value through one of its loads, on average.
double likely_reads(const StageGraph& stage_graph, const Definition& reader,
                    const Instruction& load);

}  // namespace frit::fusion
