// A block of a contraction's sums in the registers of one warp. The sums lie as PTX's matrix
// instructions want them, also where plain multiply-adds compute them: of each 8 by 8 square, lane
// l has row l / 4, and columns 2 * (l % 4) and the next.
#pragma once

#include <functional>
#include <vector>

#include "cuda/kernels/tiles.h"

namespace frit::cuda {

/// A warp's sums are a multiple of this long on each side.
inline constexpr int kSquareSide = 16;
/// So many neighbouring lanes share each row.
inline constexpr int kLanesPerRow = 4;

class Sums {
 public:
  /// The sums start at 0.
  Sums(Emitter& emitter, DType dtype, int rows, int columns);

  int own_rows() const { return own_rows_; }
  int own_columns() const { return own_columns_; }
  /// Which of the warp's rows and columns are this thread's first, as int32s.
  Value first_row() const;
  Value first_column() const;
  /// How far one of this thread's own rows or columns is from its first.
  static int row_step(int own_row);
  static int column_step(int own_column);

  Value get(int own_row, int own_column) const;
  void set(int own_row, int own_column, Value value) const;
  /// Calls `visit` with the row and the column of each of this thread's sums.
  void for_each(const std::function<void(int, int)>& visit) const;

  /// Adds the products over the tiles' whole depth. `product` is a kMul or a kDot. The whole warp
  /// comes here.
  void add_products(loop::Op product, const PlacedTile& left, const PlacedTile& right) const;
  /// Writes the sums to a tile whose depth stands for the columns.
  void store(const PlacedTile& tile) const;

 private:
  enum class Side : uint8_t { kLeft, kRight };

  std::array<Value, 4> load_square(const PlacedTile& tile, Side side, int across, int depth) const;
  void multiply_matrices(DType factors, const PlacedTile& left, const PlacedTile& right) const;
  void multiply_elements(loop::Op product, const PlacedTile& left, const PlacedTile& right) const;

  Emitter* e_;
  Value lane_;
  int own_rows_;
  int own_columns_;
  std::vector<Variable> sums_;
};

}  // namespace frit::cuda
