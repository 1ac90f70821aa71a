// GroupQueryAttention: causal attention over a cache, of which each of the batch has filled its own
// part. The cache keeps its length if it has room for the new tokens, and grows otherwise.
#include <array>
#include <cmath>

#include "ops/heads.h"

namespace frit::ops {
namespace {

enum Operand : uint8_t {
  kQuery,
  kKey,
  kValue,
  kPastKey,
  kPastValue,
  kLastPositions,
  kTotalLength,
  kCosines,
  kSines,
  kPositions,
  kScoreBias,
  kSink,
  kKeyScale,
  kValueScale,
};

// A prompt, whose tokens are all that there are, starts at 0 and is padded at its end. Any later
// tokens end at the last position.
OpDef first_positions() {
  return OpDef("frit.FirstPositions", "Where the new tokens start, given where they end.")
      .input("last_positions", kInt32Type)
      .output("first_positions")
      .required_attribute<Shape>("new_and_total")
      .shape([](Inference& call) { return Type{DType::kInt64, call.shape(0)}; })
      .lower([](Element& e) {
        const auto& lengths = e.attribute<Shape>("new_and_total");
        const loop::Value last = cast(e.input(0), DType::kInt64);
        const loop::Value zero = last.like(0);
        const loop::Value is_prompt = e.builder().test(sym::equal(lengths[0], lengths[1]));
        const loop::Value first = select(is_prompt, zero, last - e.builder().index(lengths[0] - 1));
        const loop::Value is_past_start = zero <= first;
        e.check(is_past_start & (last < e.builder().index(lengths[1])),
                "has a seqlens_k that does not fit its tokens and its total_sequence_length");
        return first;
      });
}

void refuse_other_forms(const Expansion& x) {
  if (x.attribute<std::string>("k_quant_type") != "NONE" ||
      x.attribute<std::string>("v_quant_type") != "NONE" || x.has(kKeyScale) ||
      x.has(kValueScale)) {
    x.unsupported("has a quantised cache");
  }
  if (x.wants_output(3)) x.unsupported("gives output_qk");
  if (x.integer("local_window_size") == 0) x.invalid("has a local_window_size of 0");
  if (x.has(kPastKey) != x.has(kPastValue)) {
    x.invalid("needs both past_key and past_value, or neither");
  }
}

// Queries, keys and values. Without keys, all three lie side by side in the first input.
std::array<Handle, 3> read_heads(const Expansion& x) {
  const int64_t heads = head_count(x, "num_heads");
  const int64_t shared = head_count(x, "kv_num_heads");
  const Handle query = ranked_input(x, kQuery, 3);
  if (!x.has(kKey) && !x.has(kValue)) {
    const Handle all = split_heads(x, query, Expr(heads) + shared + shared);
    return {slice(all, 1, 0, heads), slice(all, 1, heads, shared),
            slice(all, 1, heads + shared, shared)};
  }
  const Handle queries = split_heads(x, query, heads);
  const Shape shape{query.shape()[0], query.shape()[1], queries.shape()[3] * shared};
  return {queries, split_heads(x, shaped_input(x, kKey, shape), shared),
          split_heads(x, shaped_input(x, kValue, shape), shared)};
}

// How the new tokens fit into the cache.
class Tokens {
 public:
  Tokens(const Expansion& x, const Expr& batch, const Expr& count)
      : x_(x), batch_(batch), count_(count) {
    needed_input(x, kTotalLength);
    total_ = size_input(x, kTotalLength);
    past_ = x.has(kPastKey) ? ranked_input(x, kPastKey, 4).shape()[2] : Expr(0);
    sym::ShapeEnv& env = x.env();
    env.require(sym::at_least(total_, count), "a total_sequence_length that includes its tokens");
    env.require(sym::at_most(total_, past_ + count),
                "a past that holds the rest of its total_sequence_length");
    const Handle last = needed_input(x, kLastPositions);
    env.require(sym::equal(sym::product(last.shape()), batch), "a seqlens_k for each of the batch");
    starts_ = call("frit.FirstPositions", {reshape(last, {batch})},
                   {{"new_and_total", Shape{count, total_}}});
  }

  /// The most that any of the batch has, with the new ones.
  const Expr& total() const { return total_; }

  /// Where each lies in the cache, as [batch, count].
  Handle places() const { return reshape(starts_, {batch_, 1}) + iota(x_.builder(), count_); }

  /// For the rotation. A prompt counts up from the first of any given ones.
  Handle positions() const {
    if (!x_.has(kPositions)) return places();
    const Handle given = shaped_input(x_, kPositions, {batch_, count_});
    const Handle first = reshape(
        pad(reshape(given, {batch_ * count_}), given.like(0), {0}, {1 - (batch_ * count_)}), {});
    const Expr is_prompt = sym::indicator(sym::equal(count_, total_));
    return where(size_value(x_.builder(), is_prompt, DType::kBool), places() + first, given);
  }

  /// The filled part of the past, then the new entries, and then zeros.
  Handle present(int past, Handle entries) const {
    if (x_.has(past)) entries = cast(entries, x_.dtype(past));
    Shape shape = entries.shape();
    shape[2] = past_;
    Handle kept = entries.like(0);
    if (x_.has(past)) {
      const Handle ends = reshape(starts_, {batch_, 1, 1, 1});
      const Handle longer = pad(shaped_input(x_, past, shape), kept, Shape(4),
                                {0, 0, sym::max(total_, past_) - past_, 0});
      kept = keep_range(longer, 2, ends.like(0), ends, 0);
    }
    shape[2] = sym::max(total_, past_);
    return call("frit.WriteCache", {expand(kept, shape), entries, starts_}, {{"axis", 2}});
  }

 private:
  const Expansion& x_;
  Expr batch_;
  Expr count_;
  Expr total_;
  Expr past_;
  Handle starts_;
};

void apply_masks(const Expansion& x, Attention& attention, const Tokens& tokens) {
  const Shape shape = attention.shape();
  if (x.has(kScoreBias)) attention.add(ranked_input(x, kScoreBias, 4));
  const Handle places = reshape(tokens.places(), {shape[0], 1, shape[2], 1});
  const Handle end = places + places.like(1);
  const int64_t window = x.integer("local_window_size");
  attention.keep_keys(window > 0 ? end - size_value(x.builder(), window) : end.like(0), end,
                      -HUGE_VAL);
  if (x.has(kSink)) {
    attention.set_sink(reshape(shaped_input(x, kSink, {shape[1]}), {shape[1], 1, 1}));
  } else if (x.integer("smooth_softmax") == 1) {
    attention.set_sink(x.input(kQuery).like(0));
  }
}

std::vector<Handle> group_query_attention(Expansion& x) {
  refuse_other_forms(x);
  auto [queries, keys, values] = read_heads(x);
  const Tokens tokens(x, queries.shape()[0], queries.shape()[2]);
  if (x.integer("do_rotary") == 1) {
    const Pairing pairing = x.flag("rotary_interleaved") ? Pairing::kNeighbours : Pairing::kHalves;
    const Handle positions = tokens.positions();
    queries = rotate(x, queries, kCosines, positions, pairing);
    keys = rotate(x, keys, kCosines, positions, pairing);
  }
  keys = tokens.present(kPastKey, keys);
  values = tokens.present(kPastValue, values);

  Attention attention(x, queries, cast(slice(keys, 2, 0, tokens.total()), queries.dtype()));
  attention.cap(x.attribute<double>("softcap"));
  apply_masks(x, attention, tokens);
  const Handle result =
      attention.result(slice(values, 2, 0, tokens.total()), Attention::Heads::kMerged);
  return {result, keys, values, Handle{}};
}

}  // namespace

void add_microsoft_group_query(Registry& registry) {
  registry.add(first_positions());
  registry.add(OpDef("com.microsoft.GroupQueryAttention",
                     "Causal attention over a cache, for heads that may share K and V.")
                   .input("query")
                   .optional_input("key")
                   .optional_input("value")
                   .optional_input("past_key", kFloatTypes)
                   .optional_input("past_value", kFloatTypes)
                   .optional_input("seqlens_k", kInt32Type)
                   .optional_input("total_sequence_length", kInt32Type)
                   .giving_sizes()
                   .optional_input("cos_cache")
                   .optional_input("sin_cache")
                   .optional_input("position_ids", kInt64Type)
                   .optional_input("attention_bias")
                   .optional_input("head_sink")
                   .optional_input("k_scale", DTypeSet{DType::kFloat32})
                   .optional_input("v_scale", DTypeSet{DType::kFloat32})
                   .output("output")
                   .output("present_key", Arity::kOptional)
                   .output("present_value", Arity::kOptional)
                   .output("output_qk", Arity::kOptional)
                   .dtypes(kFloatTypes)
                   .required_attribute<int64_t>("num_heads")
                   .required_attribute<int64_t>("kv_num_heads")
                   .attribute("do_rotary", 0)
                   .attribute("local_window_size", -1)
                   .attribute("rotary_interleaved", 0)
                   .attribute("scale", 0.0)
                   .attribute("smooth_softmax", -1)
                   .attribute("softcap", 0.0)
                   .attribute("qk_output", 0)
                   .attribute("k_quant_type", "NONE")
                   .attribute("v_quant_type", "NONE")
                   .optional_attribute<int64_t>("kv_cache_bit_width")
                   .decompose_all(group_query_attention));
}

}  // namespace frit::ops
