// What the attention operators share. All these operators work on [batch, heads, length, head
// size].
#pragma once

#include "ops/common.h"

namespace frit::ops {

/// The attribute `name`, a number of heads, which must be given and must be at least 1.
int64_t head_count(const graph::Call& call, std::string_view name);
/// The attribute "scale". If the attribute is missing or 0, the scale is 1 / sqrt(head size).
Handle attention_scale(const Expansion& call, const Expr& head_size, DType dtype);

/// `split_heads` turns [batch, length, heads * head size] into [batch, heads, length, head size],
/// and `merge_heads` does the reverse.
Handle split_heads(const Expansion& call, Handle x, const Expr& heads);
Handle merge_heads(Handle x);
/// Turns [batch, length, heads * head size] into the same with `wanted` heads, by repeating each
/// head in its place.
Handle repeat_heads(const Expansion& call, Handle x, const Expr& heads, int64_t wanted);
/// The operand `past`, if it is given, followed by the new entries.
Handle after_past(const Expansion& call, int past, Handle entries);

/// `x`, with `fill` wherever the position on the axis is not in [first, end). `first` and `end` are
/// int64s that broadcast to the shape of `x`.
Handle keep_range(Handle x, int axis, Handle first, Handle end, double fill);

enum class Pairing : uint8_t { kHalves, kNeighbours };
/// Turns pairs of elements at the start of each head. The operand `cosines` and the next operand,
/// the sines, have an element for each pair: in a row for each token, or in the rows at
/// `positions`.
Handle rotate(const Expansion& call, Handle x, int cosines, std::optional<Handle> positions,
              Pairing pairing);

/// Scaled dot-product attention, step by step. All the steps together fuse into one kernel. The
/// query heads that share a head of keys become more rows of that head's products, so no key is
/// repeated.
class Attention {
 public:
  /// Starts with the products of the queries and the keys, times `scale`, or else times the call's
  /// `attention_scale`.
  Attention(const Expansion& call, Handle queries, Handle keys, std::optional<double> scale = {});

  /// The shape of the scores: [batch, query heads, queries, keys]. Every bias and mask has to
  /// broadcast to this shape.
  const Shape& shape() const { return shape_; }
  /// The dtype of the scores, which is never a 16-bit dtype.
  DType dtype() const { return scores_.dtype(); }

  /// Squeezes the scores into (-limit, limit), if `limit` is positive.
  void cap(double limit);
  /// These three functions hide a key from a query by giving the key the score -infinity: `add`
  /// where the bias is -infinity, `keep` where the mask is false, and `keep_keys` outside [first,
  /// end). A query that sees no key gives zeros.
  void add(Handle bias);
  void keep(Handle mask);
  void keep_keys(Handle first, Handle end);
  /// Lets query i see the keys from i + origin + first up to i + origin + end. `origins` are int64s
  /// that broadcast like a row of scores, and a bound that is left out hides nothing.
  void keep_band(Handle origins, const std::optional<Expr>& first, const std::optional<Expr>& end);
  /// Adds one more score, the sink, for each query. The sink takes its share of the softmax, but
  /// has no value.
  void set_sink(Handle sink);

  /// The scores after the steps so far, and the softmax of those scores. Both results have the
  /// queries' dtype.
  Handle scores() const;
  Handle probabilities() const;

  /// The result's shape: [batch, heads, queries, size] with the heads apart, or [batch, queries,
  /// heads * size] with the heads merged.
  enum class Heads : uint8_t { kApart, kMerged };
  Handle result(Handle values, Heads heads) const;

 private:
  struct Softmax {
    Handle weights;
    Handle total;  // 0 for a query that sees no key
  };

  Softmax softmax() const;
  Handle grouped(Handle x, const Shape& shape) const;
  Handle ungrouped(Handle x) const;
  Shape row_shape() const { return {shape_[0], shape_[1], shape_[2], 1}; }

  const Expansion& call_;
  DType result_dtype_;
  Shape shape_;
  Handle scores_;  // [batch, key heads, query heads per key head, queries, keys]
  std::optional<Handle> sink_;
};

}  // namespace frit::ops
