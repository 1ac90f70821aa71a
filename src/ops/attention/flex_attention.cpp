// The two products of FlexAttention. Its bodies and its softmax go between them before compiling,
// in src/containers/tensor_graph.cpp.
#include "ops/attention/heads.h"

namespace frit::ops {
namespace {

// Multiplies each head of `left` by the head of `right` that its group shares.
Handle multiply_in_groups(const Expansion& x, Handle left, Handle right) {
  const Shape heads = left.shape();
  const Shape shared = right.shape();
  x.env().require(sym::equal(heads[0], shared[0]), "one batch size in all its inputs");
  x.env().require(sym::at_least(shared[1], 1), "at least one head of keys and values");
  const Expr group = sym::floor_div(heads[1], shared[1]);
  x.env().require(sym::equal(group * shared[1], heads[1]),
                  "a whole number of query heads for each head of keys");
  const Handle grouped = reshape(left, {heads[0], shared[1], group, heads[2], heads[3]});
  return reshape(call("MatMul", {grouped, with_axis(right, 2)}),
                 {heads[0], heads[1], heads[2], shared[3]});
}

Handle flex_scores(Expansion& x) {
  const Handle queries = widen(ranked_input(x, 0, 4));
  const Handle keys = transpose(widen(ranked_input(x, 1, 4)), {0, 1, 3, 2});
  const Handle scale = x.has_attribute("scale")
                           ? queries.like(x.attribute<double>("scale"))
                           : attention_scale(x, queries.shape()[3], queries.dtype());
  const Handle scores = multiply_in_groups(x, queries, keys) * scale;
  return x.has_attribute("softmax_precision")
             ? cast(scores, x.attribute<DType>("softmax_precision"))
             : scores;
}

Handle flex_values(Expansion& x) {
  const Handle values = widen(ranked_input(x, 1, 4));
  const Handle weights = cast(ranked_input(x, 0, 4), values.dtype());
  return cast(multiply_in_groups(x, weights, values), x.dtype(1));
}

}  // namespace

void add_flex_attention(Registry& registry) {
  registry.add(OpDef("frit.FlexScores", "The scaled products of queries and keys.")
                   .input("Q")
                   .input("K")
                   .output("scores")
                   .dtypes(kFloatTypes)
                   .optional_attribute<double>("scale")
                   .optional_attribute<DType>("softmax_precision")
                   .decompose(flex_scores));
  registry.add(OpDef("frit.FlexValues", "The weighted sums of the values.")
                   .input("weights", kFloatTypes)
                   .input("V")
                   .output("Y")
                   .dtypes(kFloatTypes)
                   .decompose(flex_values));
}

}  // namespace frit::ops
