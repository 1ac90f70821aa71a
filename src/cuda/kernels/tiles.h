// The tiles of a contraction's operands in shared memory, and how a block fills them.
#pragma once

#include <functional>
#include <vector>

#include "cuda/kernels/scope.h"

namespace frit::cuda {

/// One matrix instruction takes this many bytes of depth, and a tile's depth is a multiple of that.
inline constexpr int kDepthStepBytes = 32;

/// A matrix in shared memory. *Across* is the direction of the left operand's rows or of the right
/// operand's columns. The matrix is stored as lines, along the depth or else across.
struct Tile {
  DType dtype = DType::kFloat32;
  int across = 0;
  int depth = 0;
  bool has_depth_lines = true;

  /// How many elements one vector holds.
  int vector() const { return kVectorBytes / static_cast<int>(dtype_size(dtype)); }
  int lines() const { return has_depth_lines ? across : depth; }
  int line_length() const { return has_depth_lines ? depth : across; }
  /// Lines lie an odd number of vectors apart, so that any 8 lines start in different banks.
  int pitch() const { return line_length() + vector(); }
  int bytes() const { return lines() * pitch() * static_cast<int>(dtype_size(dtype)); }
};

struct PlacedTile : Tile {
  Pointer start;

  /// The tile that starts `offset` bytes into shared memory. Offsets and positions are int32s.
  static PlacedTile at_offset(const Tile& tile, Value offset, Emitter& e);
  Pointer element(Value across_position, Value depth_position) const;
  /// The part of the tile from a position across and a depth on.
  PlacedTile from(Value across_position, Value depth_position) const;
};

/// An operand of a contraction, as a matrix whose depth is all the reduced axes in row-major order.
struct Factor {
  /// The last instruction gives the element.
  loop::Body body;
  Axis across;
  std::vector<Axis> depth;
  /// The dtype in which the operand is multiplied.
  DType dtype = DType::kFloat32;

  /// The left operand has the row axis `rows`.
  static Factor left_of(const loop::Stage& contraction, const Axis& rows);
  static Factor right_of(const loop::Stage& contraction);

  Expr depth_extent() const { return sym::product(extents(depth)); }
  /// A tile whose lines run as the operand's memory does, where the multiplication can read such
  /// lines.
  Tile tile(int across_length, int depth_length) const;
};

/// A block of `threads` threads fills the tile from these int64 positions of the factor on, with
/// zeros past the factor's ends. The tile is ready after the threads' copies and a barrier.
void fill_tile(Scope& scope, const Factor& factor, const PlacedTile& tile, Value first_across,
               Value first_depth, int threads);

/// Gets a slot, an int32 below the number of slots, and the int64 number of a step.
using StepVisitor = std::function<void(Value slot, Value step)>;

/// Runs `steps` steps, each of which fills a slot and later uses it. While one slot is in use, the
/// copies into all the others are under way. The slots are free afterwards.
void run_pipeline(Scope& scope, int slots, Value steps, const StepVisitor& fill,
                  const StepVisitor& use);

}  // namespace frit::cuda
