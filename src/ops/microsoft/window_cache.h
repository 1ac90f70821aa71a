// GroupQueryAttention's sliding_window_cache: a cache of a fixed capacity, whose first rows hold
// the latest tokens in order. A step attends to a *staged* copy, which has room for the step's own
// tokens too, and then drops that copy's oldest rows.
#pragma once

#include "ops/common.h"

namespace frit::ops {

class WindowCache {
 public:
  /// Each batch item has `past_lengths` tokens before the step and `lengths` after it, as int64s.
  /// The step has `count` tokens with any padding.
  WindowCache(const Expansion& call, const Expr& capacity, const Expr& count, Handle past_lengths,
              Handle lengths);

  /// The past's tokens, then the new entries, and then zeros.
  Handle staged(Handle past, Handle entries) const;
  /// The tokens of a staged cache that stay, and then zeros.
  Handle present(Handle staged) const;
  /// The rows of a staged cache that have these positions, which have the batch first of 4 axes.
  Handle rows_of(Handle positions) const;
  /// The columns of a bias over all `total` positions that belong to the rows of a staged cache.
  Handle staged_columns(Handle bias, const Expr& total) const;

 private:
  Handle evicted(Handle lengths) const;
  Handle per_item(Handle values) const { return reshape(values, {batch_, 1, 1, 1}); }

  const Expansion& call_;
  Expr batch_;
  Expr capacity_;
  Expr staged_length_;
  Handle past_lengths_;
  Handle lengths_;
  Handle origins_;  // the position of the first row of the past, and of a staged cache
};

}  // namespace frit::ops
