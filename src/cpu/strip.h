// The inner loops of a contraction, in which a strip of a few rows meets one panel after another.
// These loops are most of a contraction's code, and differ little from kernel to kernel. So the
// loops are a function of their own, which takes its strides and extents as arguments and is
// compiled once for all the kernels that call it.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "cpu/scope.h"

namespace frit::cpu {

/// The first size arguments of a strip's function. For each of `Strip::row_loads`, the offset of
/// each of the strip's rows follows these arguments.
enum StripArgument : uint8_t {
  kStripHeight,
  kStripPanels,
  /// The elements from one row of sums to the next. The sums are the function's scratch.
  kStripSumsStride,
  /// 1 if the scratch already holds the sums of an earlier part of the depth, which the function
  /// adds to.
  kStripAdds,
  /// How fast the function prefetches from its last buffer while it works: see `fetch_pace`.
  kStripPace,
  kStripRowOffsets,
};

/// A strip's function. The function's indices start at 0, and all its extents and strides are its
/// own arguments.
struct Strip {
  /// The most rows that one call computes. A function with no rows is a *decoder*: it only writes
  /// the right operand of one panel to its scratch.
  int rows = 0;
  /// `panel` and `run_length` mean what they do in `loop::Stage`. With no panels, the axis `panels`
  /// counts single columns, and the depth is one axis.
  int64_t panel = 0;
  int64_t run_length = 0;
  int size_count = 0;
  loop::Axis panels;
  /// If the body has a kBlockSum, the first axis counts the blocks, and the others have known
  /// sizes.
  std::vector<loop::Axis> depth;
  /// The contraction's inner body. Each load has a buffer argument of its own, in order, and one
  /// more buffer follows to fetch ahead from.
  loop::Body body;
  /// The position in `body` of the product, and of each load that has no columns and may have rows.
  int product = 0;
  std::vector<int> row_loads;

  int right() const { return product - 1; }
  bool is_decoder() const { return rows == 0; }
  bool is_in_place() const { return panel == 0; }
  bool has_blocks() const { return product + 1 < std::ssize(body); }
};

/// Whether a right operand of so many instructions is more than a load and a cast.
constexpr bool decodes(int right_instructions) { return right_instructions > 2; }

/// The strip as text. The text is complete: two strips that print alike compute alike.
std::string to_string(const Strip& strip);

/// How a contraction calls its strip.
struct StripCall {
  Strip strip;
  /// For each buffer, the caller's load. The load of a decoded part names no buffer.
  std::vector<loop::Instruction> loads;
  /// The size arguments after the rows' offsets, in the caller's symbols. The index of a reduced
  /// axis stands for where this part of that axis starts.
  std::vector<Expr> sizes;
};

/// Makes the function of this many rows, and its call, for one part of a contraction. The part has
/// these `lengths` along the reduced axes.
StripCall outline_strip(const loop::Stage& stage, int rows, std::span<const Expr> lengths);

/// The buffer arguments of a strip's function.
std::vector<loop::Buffer> buffers_of(const Strip& strip);

void emit_strip(Emitter& emitter, const Strip& strip, const RegisterBlocking& blocking);

/// The most rows of a strip that reads its right operand in place, and the most columns of any
/// strip. So many columns keep a strip's sums within a third of the nearest cache.
inline constexpr int kInPlaceRows = 4;
inline constexpr int64_t kMaxStripColumns = 256;

void emit_strip_in_place(Emitter& emitter, const Strip& strip, const RegisterBlocking& blocking);

/// The pace at which `strips` strips together fetch as many bytes as each strip reads.
Expr fetch_pace(const Expr& strips);

}  // namespace frit::cpu
