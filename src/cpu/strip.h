// The inner loops of a contraction, in which a strip of a few rows meets one panel after another.
// They are most of its code, and differ little from kernel to kernel. So they are a function of
// their own, which takes its strides and extents as arguments and is compiled once for all of them.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "cpu/scope.h"

namespace frit::cpu {

/// The first size arguments of a strip's function. The offset of each of its rows follows them.
enum StripArgument : uint8_t {
  kStripHeight,
  kStripPanels,
  /// The elements from one row of sums to the next. The sums are its scratch.
  kStripSumsStride,
  /// 1 if the sums hold those of an earlier part of the depth, which are to be added to.
  kStripAdds,
  /// How fast to go through the last buffer while it works: see `fetch_pace`.
  kStripPace,
  kStripRowOffsets,
};

/// The function. Its indices start at 0, and all its extents and strides are its own arguments.
struct Strip {
  /// The most rows at once.
  int rows = 0;
  /// As in `loop::Stage`.
  int64_t panel = 0;
  int64_t run_length = 0;
  int size_count = 0;
  loop::Axis panels;
  std::vector<loop::Axis> depth;
  /// The left load, the instructions of the right operand, and their product. Each load has a
  /// buffer argument of its own, in order, and one more buffer follows to fetch ahead from.
  loop::Body product;
};

/// Complete, as a kernel's text is.
std::string to_string(const Strip& strip);

/// How a contraction calls its strip.
struct StripCall {
  Strip strip;
  /// For each buffer, the position of its load in the stage's inner body.
  std::vector<int> loads;
  /// The size arguments after the rows' offsets, in the caller's symbols. The index of a reduced
  /// axis stands for where this part of that axis starts.
  std::vector<Expr> sizes;
};

/// For a part of a contraction that has these lengths along its reduced axes.
StripCall outline_strip(const loop::Stage& stage, const RegisterBlocking& blocking,
                        std::span<const Expr> lengths);

void emit_strip(Emitter& emitter, const Strip& strip, const RegisterBlocking& blocking);

/// The pace at which so many strips, between them, fetch as many bytes as each of them reads.
Expr fetch_pace(const Expr& strips);

}  // namespace frit::cpu
