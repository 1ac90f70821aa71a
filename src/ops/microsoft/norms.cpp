// ONNX Runtime's norms, most of which sum several inputs first.
#include "ops/reduce/moments.h"

namespace frit::ops {
namespace {

// Gives the input divided by its root mean square on the axes from `first` on, and the reciprocal
// of that root mean square.
std::pair<Handle, Handle> unit_root_mean_square(const Expansion& x, Handle input, int first) {
  const Handle mean = reduce(input * input, "mean", axis_range(first, input.rank()));
  const Handle factor = inverse_deviation(x, mean);
  return {input * factor, cast(factor, DType::kFloat32)};
}

// Every stash_type gets at least float32.
Handles simplified_norm(Expansion& x) {
  const int first = x.axis(x.integer("axis"), x.rank(0));
  const Handle input =
      x.dtype(1) == DType::kFloat64 ? cast(x.input(0), DType::kFloat64) : widen(x.input(0));
  const auto [normal, factor] = unit_root_mean_square(x, input, first);
  require_fits(x, x.shape(1), x.shape(0));
  return {cast(normal * cast(x.input(1), normal.dtype()), x.dtype(1)), factor};
}

// The operand, which must be a vector as long as one row of `rows`.
Handle row_input(const Expansion& x, int operand, Handle rows) {
  return widen(shaped_input(x, operand, {rows.shape().back()}));
}

Handles layer_norm(const Expansion& x, Handle input, int gamma, int beta) {
  const Handle scale = row_input(x, gamma, input);
  const Handle shift = x.has(beta) ? row_input(x, beta, input) : Handle{};
  return call_all("LayerNormalization", {input, scale, shift},
                  {{"epsilon", x.attribute<double>("epsilon")}}, 3);
}

Handle skip_sum(const Expansion& x, int bias) {
  if (x.rank(0) == 0) x.invalid("cannot normalise a scalar");
  require_fits(x, x.shape(1), x.shape(0));
  const Handle sum = widen(x.input(0)) + widen(expand(x.input(1), x.shape(0)));
  return x.has(bias) ? sum + row_input(x, bias, sum) : sum;
}

Handles skip_norm(Expansion& x) {
  const Handle sum = skip_sum(x, 4);
  const Handles norm = layer_norm(x, sum, 2, 3);
  return {cast(norm[0], x.dtype(0)), norm[1], norm[2], cast(sum, x.dtype(0))};
}

Handles skip_simplified_norm(Expansion& x) {
  const Handle sum = skip_sum(x, 3);
  const auto [normal, factor] = unit_root_mean_square(x, sum, sum.rank() - 1);
  return {cast(normal * row_input(x, 2, sum), x.dtype(0)), expand(factor.like(0), factor.shape()),
          factor, cast(sum, x.dtype(0))};
}

OpDef with_skip_results(OpDef definition) {
  return definition.output("output")
      .output("mean", Arity::kOptional)
      .output("inv_std_var", Arity::kOptional)
      .output("input_skip_bias_sum", Arity::kOptional)
      .dtypes(kFloatTypes)
      .attribute("epsilon", 1e-12);
}

enum EmbedOperand : uint8_t {
  kIds,
  kSegmentIds,
  kWords,
  kPositionTable,
  kSegments,
  kGamma,
  kBeta,
  kEmbedMask,
  kPositionIds,
};

Handle embedding_sum(const Expansion& x, const Shape& tokens) {
  const Expr width = ranked_input(x, kWords, 2).shape()[1];
  const auto table = [&](int operand) {
    return shaped_input(x, operand, {ranked_input(x, operand, 2).shape()[0], width});
  };
  const auto look_up = [&](int operand, Handle ids) {
    require_fits(x, ids.shape(), tokens);
    return widen(call("Gather", {table(operand), expand(ids, tokens)}));
  };
  Handle sum = look_up(kWords, x.input(kIds));
  sum = sum + look_up(kPositionTable, x.has(kPositionIds) ? ranked_input(x, kPositionIds, 2)
                                                          : iota(x.builder(), tokens[1]));
  if (!x.has(kSegmentIds) && !x.has(kSegments)) return sum;
  return sum + look_up(kSegments, shaped_input(x, kSegmentIds, tokens));
}

// How many ones each row of the mask has.
Handle mask_index(const Expansion& x, const Shape& tokens) {
  if (!x.has(kEmbedMask)) return expand(x.input(kIds).like(0), {tokens[0]});
  const Handle mask = shaped_input(x, kEmbedMask, tokens);
  const Handle ones = cast(call("Equal", {mask, mask.like(1)}), mask.dtype());
  return reshape(reduce(ones, "sum", {1}), {tokens[0]});
}

Handles embed_norm(Expansion& x) {
  const Shape tokens = ranked_input(x, kIds, 2).shape();
  const Handle sum = embedding_sum(x, tokens);
  const Handle normal = layer_norm(x, sum, kGamma, kBeta)[0];
  return {cast(normal, x.dtype(kWords)), mask_index(x, tokens), cast(sum, x.dtype(kWords))};
}

}  // namespace

void add_microsoft_norms(Registry& registry) {
  // SimplifiedLayerNormalization is not an ONNX operator, but ONNX Runtime writes it in ONNX's
  // domain.
  registry.add(OpDef("SimplifiedLayerNormalization", "ONNX Runtime's form of RMSNormalization.")
                   .trait(Trait::kForFiles)
                   .input("X")
                   .input("scale", kFloatTypes)
                   .output("Y")
                   .output("inv_std_var", Arity::kOptional)
                   .dtypes(kFloatTypes)
                   .attribute("axis", -1)
                   .attribute("epsilon", 1e-5)
                   .attribute("stash_type", 1)
                   .decompose_all(simplified_norm));
  registry.add(with_skip_results(OpDef("com.microsoft.SkipLayerNormalization",
                                       "LayerNormalization of input + skip + bias."))
                   .input("input")
                   .input("skip")
                   .input("gamma")
                   .optional_input("beta")
                   .optional_input("bias")
                   .decompose_all(skip_norm));
  registry.add(with_skip_results(OpDef("com.microsoft.SkipSimplifiedLayerNormalization",
                                       "RMSNormalization of input + skip + bias."))
                   .input("input")
                   .input("skip")
                   .input("gamma")
                   .optional_input("bias")
                   .decompose_all(skip_simplified_norm));
  registry.add(OpDef("com.microsoft.EmbedLayerNormalization",
                     "LayerNormalization of the sum of word, position and segment embeddings.")
                   .input("input_ids", kInt32Type)
                   .optional_input("segment_ids", kInt32Type)
                   .optional_input("word_embedding")
                   .optional_input("position_embedding")
                   .optional_input("segment_embedding")
                   .optional_input("gamma")
                   .optional_input("beta")
                   .optional_input("mask", kInt32Type)
                   .optional_input("position_ids", kInt32Type)
                   .output("output")
                   .output("mask_index", Arity::kOptional)
                   .output("embedding_sum", Arity::kOptional)
                   .dtypes(kFloatTypes)
                   .attribute("epsilon", 1e-12)
                   .optional_attribute<int64_t>("mask_index_type")
                   .decompose_all(embed_norm));
}

}  // namespace frit::ops
