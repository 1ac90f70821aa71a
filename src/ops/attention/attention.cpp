// ONNX's Attention.
#include <algorithm>
#include <cmath>

#include "ops/attention/heads.h"

namespace frit::ops {
namespace {

enum AttentionOperand : uint8_t { kQ, kK, kV, kMask, kPastKey, kPastValue, kLengths };
// The values of qk_matmul_output_mode: the step after which the scores are given.
enum ScoresOutput : uint8_t { kScaled, kCapped, kMasked, kNormalized };
// The left_window_size or right_window_size that hides no key.
constexpr int64_t kUnbounded = -1;

Handle heads_of(const Expansion& x, int operand, std::string_view count) {
  const Handle input = ranked_input(x, operand, x.rank(kQ));
  if (input.rank() == 3) return split_heads(x, input, head_count(x, count));
  if (x.has_attribute(count)) {
    x.env().require(sym::equal(input.shape()[1], x.integer(count)),
                    "as many heads as its " + std::string(count));
  }
  return input;
}

// A mask's last axis broadcasts if it has size 1. Otherwise the mask may leave out the last keys,
// which hides those keys.
Handle whole_mask(const Expansion& x, const Expr& keys, DType dtype) {
  const bool is_bool = x.dtype(kMask) == DType::kBool;
  const Handle mask = is_bool ? x.input(kMask) : cast(x.input(kMask), dtype);
  if (mask.rank() == 0) return mask;
  Shape covered = mask.shape();
  Expr& width = covered.back();
  // Against a fixed width, the guard would pin the number of keys.
  const sym::Condition is_whole = sym::equal(width, keys);
  if (width.constant() ? x.env().facts().proves(is_whole) : x.env().guard(is_whole) == true)
    return mask;
  const Expr is_short = x.env().indicator(sym::not_equal(width, 1));
  width = x.env().facts().simplify((is_short * width) + ((1 - is_short) * keys));
  x.env().require(sym::at_most(width, keys), "a mask no longer than its keys");
  Shape after(mask.rank());
  after.back() = keys - width;
  return pad(expand(mask, covered), mask.like(is_bool ? 0 : -HUGE_VAL), Shape(mask.rank()), after);
}

// Among the keys, the queries follow the past. Without a past, the queries line up with the last
// valid keys if nonpad_kv_seqlen is given, and otherwise with the first keys.
void apply_positions(const Expansion& x, Attention& attention) {
  const Shape scores = attention.shape();
  Handle origins = size_value(x.builder(), 0);
  Expr own_key = x.has(kPastKey) ? x.shape(kPastKey)[2] : Expr(0);
  if (x.has(kLengths)) {
    const Handle lengths = reshape(shaped_input(x, kLengths, {scores[0]}), {scores[0], 1, 1, 1});
    attention.keep_keys(lengths.like(0), lengths);
    if (!x.has(kPastKey)) {
      origins = lengths;
      own_key = -scores[2];
    }
  }
  // Causality is a window that reaches no key to the right. A stated window may be wider than any
  // size can be, so each is capped at `sym::kMaxSize`.
  const int64_t left = std::min(x.integer("left_window_size"), sym::kMaxSize);
  const int64_t right =
      x.flag("is_causal") ? 0 : std::min(x.integer("right_window_size"), sym::kMaxSize);
  attention.keep_band(origins, left == kUnbounded ? std::nullopt : std::optional(own_key - left),
                      right == kUnbounded ? std::nullopt : std::optional(own_key + right + 1));
}

void apply_mask(const Expansion& x, Attention& attention) {
  const Handle mask = whole_mask(x, attention.shape()[3], attention.dtype());
  mask.dtype() == DType::kBool ? attention.keep(mask) : attention.add(mask);
}

void check_attention(const graph::Call& call) {
  const int64_t mode = call.integer("qk_matmul_output_mode");
  if (mode < kScaled || mode > kNormalized) call.invalid("needs a qk_matmul_output_mode of 0 to 3");
  if (std::min(call.integer("left_window_size"), call.integer("right_window_size")) < kUnbounded) {
    call.invalid("needs window sizes of at least 0, or -1 for no bound");
  }
  if (call.has(kPastKey) != call.has(kPastValue)) {
    call.invalid("needs both past_key and past_value, or neither");
  }
  if (call.has_attribute("softmax_precision") &&
      !is_float(call.attribute<DType>("softmax_precision"))) {
    call.invalid("needs a float type for its softmax_precision");
  }
}

std::vector<Handle> onnx_attention(Expansion& x) {
  if (x.rank(kQ) != 3 && x.rank(kQ) != 4) x.invalid("needs inputs of rank 3 or 4");
  const Handle queries = heads_of(x, kQ, "q_num_heads");
  const Handle keys = after_past(x, kPastKey, heads_of(x, kK, "kv_num_heads"));
  const Handle values = after_past(x, kPastValue, heads_of(x, kV, "kv_num_heads"));
  // Nothing is computed in less than float32, so only a softmax_precision of float64 changes the
  // dtype.
  const bool is_precise = x.has_attribute("softmax_precision") &&
                          x.attribute<DType>("softmax_precision") == DType::kFloat64;
  const DType dtype = is_precise ? DType::kFloat64 : x.dtype(kQ);
  std::optional<double> scale;
  if (x.has_attribute("scale")) scale = x.attribute<double>("scale");

  Attention attention(x, cast(queries, dtype), cast(keys, dtype), scale);
  const int64_t moment = x.integer("qk_matmul_output_mode");
  Handle shown = attention.scores();
  attention.cap(x.attribute<double>("softcap"));
  if (moment == kCapped) shown = attention.scores();
  if (x.has(kMask)) apply_mask(x, attention);
  apply_positions(x, attention);
  if (moment == kMasked) shown = attention.scores();
  if (moment == kNormalized) shown = attention.probabilities();

  using enum Attention::Heads;
  const Handle result = attention.result(values, x.rank(kQ) == 3 ? kMerged : kApart);
  return {cast(result, x.dtype(kQ)), keys, values, cast(shown, x.dtype(kQ))};
}

}  // namespace

void add_attention(Registry& registry) {
  registry.add(
      OpDef("Attention", "softmax(scale * Q K' + mask) V, for heads that may share K and V.")
          .input("Q")
          .input("K")
          .input("V", kFloatTypes)
          .optional_input("attn_mask", kAllTypes)
          .optional_input("past_key")
          .optional_input("past_value", kFloatTypes)
          .optional_input("nonpad_kv_seqlen", kInt64Type)
          .output("Y")
          .output("present_key", Arity::kOptional)
          .output("present_value", Arity::kOptional)
          .output("qk_matmul_output", Arity::kOptional)
          .dtypes(kFloatTypes)
          .attribute("is_causal", 0)
          .optional_attribute<int64_t>("kv_num_heads")
          .optional_attribute<int64_t>("q_num_heads")
          .attribute("qk_matmul_output_mode", 0)
          .optional_attribute<double>("scale")
          .attribute("softcap", 0.0)
          .optional_attribute<DType>("softmax_precision")
          .attribute("left_window_size", kUnbounded)
          .attribute("right_window_size", kUnbounded)
          .check(check_attention)
          .decompose_all(onnx_attention));
}

}  // namespace frit::ops
