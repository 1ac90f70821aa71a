#include "cuda/kernels/sums.h"

#include "codegen/arithmetic.h"

namespace frit::cuda {
namespace {

// The rows of one of the matrices that ldmatrix loads.
constexpr int kMatrixRows = 8;

// The elements of one vector's depth at one position across.
Values load_depth(Emitter& e, const PlacedTile& tile) {
  if (tile.has_depth_lines) return e.load_aligned(tile.start, tile.vector());
  Values elements(tile.vector());
  for (int k = 0; k < tile.vector(); ++k)
    elements[k] = e.load(tile.element(e.number(0), e.number(k)));
  return elements;
}

}  // namespace

Sums::Sums(Emitter& emitter, DType dtype, int rows, int columns)
    : e_(&emitter),
      lane_(emitter.thread() & emitter.number(kWarpThreads - 1)),
      own_rows_(rows / kMatrixRows),
      own_columns_(columns / kLanesPerRow),
      sums_(static_cast<size_t>(own_rows_) * own_columns_) {
  for (Variable& sum : sums_)
    sum = emitter.variable(emitter.constant(Scalar::from_integer(dtype, 0)));
}

Value Sums::first_row() const { return lane_ >> 2; }

Value Sums::first_column() const { return (lane_ & e_->number(kLanesPerRow - 1)) << 1; }

int Sums::row_step(int own_row) { return own_row * kMatrixRows; }

int Sums::column_step(int own_column) { return (own_column / 2 * kMatrixRows) + (own_column % 2); }

Value Sums::get(int own_row, int own_column) const {
  return e_->get(sums_[(own_row * own_columns_) + own_column]);
}

void Sums::set(int own_row, int own_column, Value value) const {
  e_->set(sums_[(own_row * own_columns_) + own_column], value);
}

void Sums::for_each(const std::function<void(int, int)>& visit) const {
  for (int i = 0; i < own_rows_; ++i) {
    for (int j = 0; j < own_columns_; ++j) visit(i, j);
  }
}

void Sums::add_products(loop::Op product, const PlacedTile& left, const PlacedTile& right) const {
  if (is_float(left.dtype) && dtype_size(left.dtype) == 2) {
    multiply_matrices(left.dtype, left, right);
  } else if (is_dot(product) && left.dtype == DType::kInt32 && right.dtype == DType::kInt32) {
    multiply_matrices(DType::kInt8, left, right);
  } else {
    multiply_elements(product, left, right);
  }
}

void Sums::store(const PlacedTile& tile) const {
  const PlacedTile own = tile.from(first_row(), first_column());
  for (int i = 0; i < own_rows_; ++i) {
    for (int j = 0; j < own_columns_; j += 2) {
      const Pointer first = own.element(e_->number(row_step(i)), e_->number(column_step(j)));
      const Values pair{to_memory(get(i, j), tile.dtype), to_memory(get(i, j + 1), tile.dtype)};
      if (tile.has_depth_lines) {
        e_->store_aligned(first, pair);
      } else {
        e_->store(first, pair[0]);
        e_->store(e_->offset(first, e_->number(tile.pitch())), pair[1]);
      }
    }
  }
}

// The four matrices of 16 positions across and one step of depth, in the order of mma's operands,
// whose registers have to be neighbours. On the left the two halves across come one after the
// other, and on the right the two halves of the depth.
std::array<Value, 4> Sums::load_square(const PlacedTile& tile, Side side, int across,
                                       int depth) const {
  const Value line = lane_ & e_->number(kMatrixRows - 1);
  const Value minor = (lane_ >> 3) & e_->number(1);
  const Value major = lane_ >> 4;
  const Value half_across = (side == Side::kLeft ? minor : major) * e_->number(kMatrixRows);
  const Value half_depth = (side == Side::kLeft ? major : minor) * e_->number(tile.vector());
  const PlacedTile own = tile.has_depth_lines ? tile.from(half_across + line, half_depth)
                                              : tile.from(half_across, half_depth + line);
  return e_->load_matrices(
      own.element(e_->number(across), e_->number(depth)),
      tile.has_depth_lines ? Emitter::Order::kAsStored : Emitter::Order::kTransposed);
}

void Sums::multiply_matrices(DType factors, const PlacedTile& left, const PlacedTile& right) const {
  for (int depth = 0; depth < left.depth; depth += 2 * left.vector()) {
    std::vector<std::array<Value, 4>> squares(own_rows_ / 2);
    for (int i = 0; i < own_rows_; i += 2)
      squares[i / 2] = load_square(left, Side::kLeft, row_step(i), depth);
    std::array<Value, 4> columns;
    for (int j = 0; j < own_columns_; j += 2) {
      const int pair = j % 4;
      if (pair == 0) columns = load_square(right, Side::kRight, column_step(j), depth);
      for (int i = 0; i < own_rows_; i += 2) {
        const std::array<Value, 4> totals =
            e_->multiply_matrices(factors, squares[i / 2], {columns[pair], columns[pair + 1]},
                                  {get(i, j), get(i, j + 1), get(i + 1, j), get(i + 1, j + 1)});
        for (int k = 0; k < 4; ++k) set(i + (k / 2), j + (k % 2), totals[k]);
      }
    }
  }
}

void Sums::multiply_elements(loop::Op product, const PlacedTile& left,
                             const PlacedTile& right) const {
  Emitter& e = *e_;
  const Value zero = e.number(0);
  e.loop(e.integer(0), e.integer(left.depth / left.vector()), [&](Value step) {
    const Value depth = e.convert(step, DType::kInt32) * e.number(left.vector());
    const PlacedTile own_left = left.from(first_row(), depth);
    const PlacedTile own_right = right.from(first_column(), depth);
    std::vector<Values> rows(own_rows_);
    for (int i = 0; i < own_rows_; ++i)
      rows[i] = load_depth(e, own_left.from(e.number(row_step(i)), zero));
    for (int j = 0; j < own_columns_; ++j) {
      const Values factors = load_depth(e, own_right.from(e.number(column_step(j)), zero));
      for (int i = 0; i < own_rows_; ++i) {
        Value sum = get(i, j);
        for (int k = 0; k < left.vector(); ++k) {
          sum = is_dot(product) ? emit_dot(product, rows[i][k], factors[k], sum)
                                : e.multiply_add(rows[i][k], factors[k], sum);
        }
        set(i, j, sum);
      }
    }
  });
}

}  // namespace frit::cuda
