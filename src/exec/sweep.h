// Consecutive launches that can take an image depth first: a band of rows passes through all the
// launches before the next band starts. The arrays between the launches then hold only a few rows
// at a time, and stay in cache.
//
// The rows of a batch are numbered through, image after image.
#pragma once

#include <cstdint>
#include <vector>

#include "sym/expr.h"

namespace frit::exec {

struct Sweep {
  /// The symbols that a sweep's formulas have beside the variant's sizes.
  static constexpr sym::Symbol kRow{sym::Symbol::Kind::kIndex, 0};
  static constexpr sym::Symbol kRowCount{sym::Symbol::Kind::kIndex, 1};

  /// An array that only the sweep's launches use. Its rows lie one after the other in memory.
  struct Passing {
    int array = 0;
    sym::Expr rows;  // of one image
  };

  /// Row `kRow` of a launch reads the rows from `first` to `last` of the same image, as far as they
  /// exist. Neither formula falls as `kRow` rises.
  struct Read {
    int passing = 0;
    sym::Expr first;
    sym::Expr last;
  };

  /// Each row of a launch writes this many rows, as far as they exist.
  struct Write {
    int passing = 0;
    int64_t rows = 1;
  };

  struct Member {
    sym::Expr rows;  // of one image
    /// The kernel's size arguments for `kRowCount` rows from `kRow` on, on one thread. A formula
    /// that has `kRow` has nothing else.
    std::vector<sym::Expr> sizes;
    std::vector<Read> reads;
    std::vector<Write> writes;
  };

  int first_step = 0;
  sym::Expr images;
  /// One for each step. Only the last member writes arrays that are not `passing`.
  std::vector<Member> members;
  std::vector<Passing> passing;
  /// What a band should take of all the passing arrays together.
  int64_t band_bytes = 0;
  int64_t weight_bytes = 0;
};

}  // namespace frit::exec
