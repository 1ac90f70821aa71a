#include "ops/microsoft/window_cache.h"

#include "ops/attention/heads.h"

namespace frit::ops {

WindowCache::WindowCache(const Expansion& call, const Expr& capacity, const Expr& count,
                         Handle past_lengths, Handle lengths)
    : call_(call),
      batch_(lengths.shape()[0]),
      capacity_(capacity),
      staged_length_(capacity + count),
      past_lengths_(past_lengths),
      lengths_(lengths) {
  call.env().require(sym::at_least(capacity, call.integer("local_window_size")),
                     "a past with room for its local_window_size");
  origins_ = evicted(past_lengths);
}

// A full cache drops all that the next token does not see, which is `stride` tokens at once.
Handle WindowCache::evicted(Handle lengths) const {
  graph::Builder& builder = call_.builder();
  const Handle stride = size_value(builder, capacity_ - call_.integer("local_window_size") + 1);
  const Handle excess = call("Max", {lengths - size_value(builder, capacity_), lengths.like(0)});
  return (excess + stride - lengths.like(1)) / stride * stride;
}

Handle WindowCache::staged(Handle past, Handle entries) const {
  return call("frit.WriteCache", {past, entries, past_lengths_ - origins_},
              {{"axis", 2}, {"mode", "truncating"}, {"used_length", Shape{staged_length_}}});
}

Handle WindowCache::present(Handle staged) const {
  graph::Builder& builder = call_.builder();
  const Handle origins = evicted(lengths_);
  const Handle rows = call("Min", {per_item(origins - origins_) + iota(builder, capacity_, 1),
                                   size_value(builder, staged_length_ - 1)});
  Shape shape = staged.shape();
  shape[2] = capacity_;
  const Handle kept = call("GatherElements", {staged, expand(rows, shape)}, {{"axis", int64_t{2}}});
  return keep_range(kept, 2, rows.like(0), per_item(lengths_ - origins), 0);
}

Handle WindowCache::rows_of(Handle positions) const { return positions - per_item(origins_); }

// The rows past the last position are hidden, so any column will do for them.
Handle WindowCache::staged_columns(Handle bias, const Expr& total) const {
  graph::Builder& builder = call_.builder();
  Shape shape{batch_, bias.shape()[1], bias.shape()[2], total};
  require_fits(call_, bias.shape(), shape);
  const Handle whole = expand(bias, shape);
  const Handle columns = call(
      "Min", {per_item(origins_) + iota(builder, staged_length_), size_value(builder, total - 1)});
  shape[3] = staged_length_;
  return call("GatherElements", {whole, expand(columns, shape)}, {{"axis", int64_t{3}}});
}

}  // namespace frit::ops
