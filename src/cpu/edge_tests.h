// The tests that keep a window's loads inside its image, and which of them a block of neighbouring
// windows can leave out.
#pragma once

#include <vector>

#include "cpu/scope.h"

namespace frit::cpu {

class EdgeTests {
 public:
  /// The block has `neighbours` points of `row`, from that index's value on. `along` is the axis of
  /// the vectors.
  EdgeTests(const loop::Stage& window, Symbol along, std::optional<Symbol> row, int neighbours);

  /// If none of these is negative, the block needs only the tests that `inner_at` leaves.
  const std::vector<Expr>& block_margins() const { return block_margins_; }
  /// A whole row of the block's windows is inside the image where none of these is negative.
  const std::vector<Expr>& row_margins() const { return row_margins_; }

  /// The inner body for a row that is inside the image. Only a tap that is a number lets a test go.
  loop::Body inner_at(int neighbour, const Expr& tap) const;
  /// The inner body for a row that is outside the image.
  loop::Body inner_outside() const;

 private:
  /// A comparison whose margin changes by `per_neighbour` and `per_tap`, and that is made where it
  /// has changed by less than `reach` from its least value.
  struct SideTest {
    int comparison = 0;
    int64_t per_neighbour = 0;
    int64_t per_tap = 0;
    int64_t least = 0;
    int64_t reach = 0;
  };

  void add_tests(int mask);
  void add_side_test(int comparison, const Expr& margin);

  const loop::Stage& window_;
  Symbol along_;
  std::optional<Symbol> row_;
  int neighbours_;
  int mask_ = loop::kNone;
  std::vector<int> row_tests_;
  std::vector<SideTest> side_tests_;
  std::vector<Expr> block_margins_;
  std::vector<Expr> row_margins_;
};

Value none_is_negative(Scope& scope, const std::vector<Expr>& margins);

/// Simplifies the conjunctions and loads whose conditions are literals. Each instruction
/// keeps its position.
loop::Body with_masks_decided(loop::Body body);

}  // namespace frit::cpu
