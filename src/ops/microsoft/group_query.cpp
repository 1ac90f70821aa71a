// GroupQueryAttention: attention over a cache, of which each batch item has filled its own part.
// The cache keeps its length if there is room for the new tokens, and grows otherwise. A layer that
// borrows another layer's cache gives empty keys and values: the cache holds the new tokens
// already. A sliding_window_cache keeps only the latest tokens: see window_cache.h.
#include <array>

#include "ops/attention/heads.h"
#include "ops/microsoft/window_cache.h"

namespace frit::ops {
namespace {

enum GroupQueryOperand : uint8_t {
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
  kQueryNorm,
  kKeyNorm,
  kQueryCounts,
};
// The values of qk_output.
enum Shown : uint8_t { kNothing, kScores, kProbabilities };

// A prompt, whose new tokens are the whole sequence, starts at 0 and is padded at its end. Any
// later tokens end at the last position.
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

// With query_seqlens, each batch item says how many of the new tokens are not padding.
OpDef chunk_starts() {
  return OpDef("frit.ChunkStarts", "Where the new tokens start, given their ends and counts.")
      .input("last_positions", kInt32Type)
      .input("counts", kInt32Type)
      .output("first_positions")
      .required_attribute<Shape>("new_total_and_past")
      .shape([](Inference& call) { return Type{DType::kInt64, call.shape(0)}; })
      .lower([](Element& e) {
        const auto& lengths = e.attribute<Shape>("new_total_and_past");
        const auto is_within = [&](loop::Value value, const Expr& most) {
          const loop::Value is_counted = value.like(0) <= value;
          return is_counted & (value <= e.builder().index(most));
        };
        const loop::Value last = cast(e.input(0), DType::kInt64);
        const loop::Value count = cast(e.input(1), DType::kInt64);
        const loop::Value end = last + last.like(1);
        const loop::Value first = end - count;
        e.check(is_within(last, lengths[1] - 1),
                "has a seqlens_k that does not fit its total_sequence_length");
        e.check(is_within(count, lengths[0]), "has a query_seqlens that does not fit its tokens");
        e.check(is_within(first, lengths[2]), "has a query_seqlens that does not fit its past");
        return first;
      });
}

void check_attributes_and_inputs(const graph::Call& call) {
  if (call.attribute<std::string>("k_quant_type") != "NONE" ||
      call.attribute<std::string>("v_quant_type") != "NONE" || call.has(kKeyScale) ||
      call.has(kValueScale)) {
    call.unsupported("has a quantised cache");
  }
  if (call.flag("sliding_window_cache") &&
      (call.integer("local_window_size") < 1 || !call.has(kPastKey))) {
    call.invalid("needs a local_window_size and a past for its sliding_window_cache");
  }
  if (!call.flag("causal") && call.integer("local_window_size") >= 0) {
    call.invalid("has a local_window_size, but is not causal");
  }
  if (call.has(kPastKey) != call.has(kPastValue)) {
    call.invalid("needs both past_key and past_value, or neither");
  }
  if (call.has(kQueryNorm) != call.has(kKeyNorm)) {
    call.invalid("needs both q_norm_weight and k_norm_weight, or neither");
  }
}

// Gives the queries, keys and values. Without keys, all three lie side by side in the first input.
std::array<Handle, 3> read_grouped_heads(const Expansion& x) {
  const int64_t heads = head_count(x, "num_heads");
  const int64_t shared = head_count(x, "kv_num_heads");
  const Handle query = ranked_input(x, kQuery, 3);
  if (!x.has(kKey) && !x.has(kValue)) {
    const Handle all = split_heads(x, query, Expr(heads) + shared + shared);
    return {slice(all, 1, 0, heads), slice(all, 1, heads, shared),
            slice(all, 1, heads + shared, shared)};
  }
  const Handle queries = split_heads(x, query, heads);
  const Expr count = query.shape()[1];
  const Expr added = ranked_input(x, kKey, 3).shape()[1];
  constexpr std::string_view kNeed = "a key for each query, or no keys";
  x.env().require(sym::at_most(added, count), kNeed);
  x.env().require(sym::equal(sym::min(added, count - added), 0), kNeed);
  const Shape shape{query.shape()[0], added, queries.shape()[3] * shared};
  return {queries, split_heads(x, shaped_input(x, kKey, shape), shared),
          split_heads(x, shaped_input(x, kValue, shape), shared)};
}

// Divides each head by its root mean square. `epsilon` names an attribute that overrides
// qk_norm_epsilon.
Handle normalized(const Expansion& x, Handle heads, int weight, std::string_view epsilon) {
  if (!x.has(weight)) return heads;
  if (!x.has_attribute(epsilon)) epsilon = "qk_norm_epsilon";
  return call("RMSNormalization", {heads, shaped_input(x, weight, {heads.shape()[3]})},
              {{"epsilon", x.attribute<double>(epsilon)}});
}

// How the new tokens fit into the cache.
class Tokens {
 public:
  /// There are `count` queries, and `added` keys: as many keys as queries, or none if the cache is
  /// borrowed.
  Tokens(const Expansion& x, const Expr& batch, const Expr& count, const Expr& added)
      : x_(x), batch_(batch), count_(count), added_(added) {
    needed_input(x, kTotalLength);
    total_ = size_input(x, kTotalLength);
    past_ = x.has(kPastKey) ? ranked_input(x, kPastKey, 4).shape()[2] : Expr(0);
    sym::ShapeEnv& env = x.env();
    const bool has_window = x.flag("sliding_window_cache");
    if (has_window) env.require(sym::equal(added, count), "a key for each query beside a window");
    if (!has_window || !x.has(kQueryCounts)) {
      env.require(sym::at_least(total_, count), "a total_sequence_length that includes its tokens");
    }
    // A window's past stands for any number of tokens.
    const Expr held = has_window ? total_ : past_;
    const Handle last = needed_input(x, kLastPositions);
    env.require(sym::equal(sym::product(last.shape()), batch), "a seqlens_k for each of the batch");
    last_ = reshape(last, {batch});
    if (x.has(kQueryCounts)) {
      env.require(sym::equal(added, count), "a key for each query beside query_seqlens");
      starts_ = call("frit.ChunkStarts", {last_, shaped_input(x, kQueryCounts, {batch})},
                     {{"new_total_and_past", Shape{count, total_, held}}});
    } else {
      env.require(sym::at_most(total_, held + added),
                  "a past that holds the rest of its total_sequence_length");
      starts_ = call("frit.FirstPositions", {last_}, {{"new_and_total", Shape{count, total_}}});
    }
    if (has_window) window_.emplace(x, past_, count, starts_, ends());
  }

  /// Where each new token lies in the cache, as [batch, count].
  Handle places() const { return reshape(starts_, {batch_, 1}) + iota(x_.builder(), count_); }

  /// The place of the last token that is not padding, as [batch, 1].
  Handle last_place() const { return reshape(cast(last_, DType::kInt64), {batch_, 1}); }

  /// Each new token's position for the rotation. If position_ids is given, a prompt's positions
  /// count up from the first id.
  Handle positions() const {
    if (!x_.has(kPositions)) {
      // A chunk's padding may lie past the end of the tables.
      return x_.has(kQueryCounts) ? call("Min", {places(), last_place()}) : places();
    }
    const Expr length = ranked_input(x_, kPositions, 2).shape()[1];
    x_.env().require(sym::at_least(length, count_), "a position for each token");
    const Handle rows = shaped_input(x_, kPositions, {batch_, length});
    const Handle given =
        reshape(pad(rows, rows.like(0), {0, 0}, {0, count_ - length}), {batch_, count_});
    if (x_.has(kQueryCounts)) return given;
    const Handle first = reshape(
        pad(reshape(given, {batch_ * count_}), given.like(0), {0}, {1 - (batch_ * count_)}), {});
    const Expr is_prompt = sym::indicator(sym::equal(count_, total_));
    return where(size_value(x_.builder(), is_prompt, DType::kBool), places() + first, given);
  }

  struct Cache {
    /// The filled part of the past, then the new entries, and then zeros.
    Handle present;
    /// The entries that the queries may see.
    Handle attended;
  };
  Cache extend(int past, Handle entries) const {
    if (x_.has(past)) entries = cast(entries, x_.dtype(past));
    if (x_.has(kQueryCounts))
      entries = keep_first(entries, cast(x_.input(kQueryCounts), DType::kInt64));
    Shape shape = entries.shape();
    shape[2] = past_;
    const Handle cache =
        x_.has(past) ? shaped_input(x_, past, shape) : expand(entries.like(0), shape);
    if (window_) {
      const Handle staged = window_->staged(cache, entries);
      return {window_->present(staged), staged};
    }
    const Handle present =
        call("frit.WriteCache", {cache, entries, filled_lengths()},
             {{"axis", 2}, {"mode", "truncating"}, {"used_length", Shape{total_}}});
    return {present, slice(present, 2, 0, total_)};
  }

  /// Turn places, and a bias with a column for each place, into those of the attended entries.
  Handle attended_rows(Handle places) const { return window_ ? window_->rows_of(places) : places; }
  Handle attended_columns(Handle bias) const {
    return window_ ? window_->staged_columns(bias, total_) : bias;
  }

 private:
  Handle ends() const { return cast(last_, DType::kInt64) + starts_.like(1); }

  // How much of the past each batch item has filled.
  Handle filled_lengths() const {
    const Expr is_borrowed =
        x_.env().facts().simplify(sym::indicator(sym::not_equal(added_, count_)));
    if (is_borrowed == 0) return starts_;
    return where(size_value(x_.builder(), is_borrowed, DType::kBool), ends(), starts_);
  }

  // Replaces all but the first `counts` tokens of each batch item by zeros.
  Handle keep_first(Handle heads, Handle counts) const {
    return keep_range(heads, 2, counts.like(0), reshape(counts, {batch_, 1, 1, 1}), 0);
  }

  const Expansion& x_;
  Expr batch_;
  Expr count_;
  Expr added_;
  Expr total_;  // the most tokens that any batch item has, including the new tokens
  Expr past_;
  Handle last_;
  Handle starts_;
  std::optional<WindowCache> window_;
};

// Each query sees the keys from `first` up to `end`. Both bounds broadcast against the scores.
struct Visible {
  Handle first;
  Handle end;
};

Visible visible_keys(const Expansion& x, const Tokens& tokens) {
  const auto per_query = [&](Handle places) {
    return tokens.attended_rows(with_axis(with_axis(places, 1), 3));
  };
  const Handle last = per_query(tokens.last_place());
  if (!x.flag("causal")) return {last.like(0), last + last.like(1)};
  const Handle own = per_query(tokens.places());
  const int64_t window = x.integer("local_window_size");
  return {window < 0 ? own.like(0) : own - size_value(x.builder(), window - 1),
          call("Min", {own, last}) + own.like(1)};
}

void apply_sink(const Expansion& x, Attention& attention) {
  const Shape shape = attention.shape();
  if (x.has(kSink)) {
    attention.set_sink(reshape(shaped_input(x, kSink, {shape[1]}), {shape[1], 1, 1}));
  } else if (x.integer("smooth_softmax") == 1) {
    attention.set_sink(x.input(kQuery).like(0));
  }
}

std::vector<Handle> group_query_attention(Expansion& x) {
  const int64_t shown = x.integer("qk_output");
  if (x.wants_output(3) && shown != kScores && shown != kProbabilities) {
    x.invalid("needs a qk_output of 1 or 2 to give output_qk");
  }
  if (x.wants_output(3) && x.flag("sliding_window_cache")) {
    x.unsupported("gives output_qk from a sliding_window_cache");
  }
  auto [queries, keys, values] = read_grouped_heads(x);
  const Tokens tokens(x, queries.shape()[0], queries.shape()[2], keys.shape()[2]);
  queries = normalized(x, queries, kQueryNorm, "q_norm_epsilon");
  keys = normalized(x, keys, kKeyNorm, "k_norm_epsilon");
  if (x.integer("do_rotary") == 1) {
    const Pairing pairing = x.flag("rotary_interleaved") ? Pairing::kNeighbours : Pairing::kHalves;
    const Handle positions = tokens.positions();
    queries = rotate(x, queries, kCosines, positions, pairing);
    keys = rotate(x, keys, kCosines, slice(positions, 1, 0, keys.shape()[2]), pairing);
  }
  const Tokens::Cache key_cache = tokens.extend(kPastKey, keys);
  const Tokens::Cache value_cache = tokens.extend(kPastValue, values);

  Attention attention(x, queries, cast(key_cache.attended, queries.dtype()));
  attention.cap(x.attribute<double>("softcap"));
  if (x.has(kScoreBias)) attention.add(tokens.attended_columns(ranked_input(x, kScoreBias, 4)));
  const auto [first, end] = visible_keys(x, tokens);
  attention.keep_keys(first, end);
  apply_sink(x, attention);
  const Handle result = attention.result(value_cache.attended, Attention::Heads::kMerged);
  // ONNX Runtime shows a hidden key by the score 0.
  return {result, key_cache.present, value_cache.present,
          shown == kScores ? keep_range(attention.scores(), 3, first, end, 0)
                           : attention.probabilities()};
}

}  // namespace

void add_microsoft_group_query(Registry& registry) {
  registry.add(first_positions());
  registry.add(chunk_starts());
  registry.add(OpDef("com.microsoft.GroupQueryAttention",
                     "Attention over a cache, for heads that may share K and V.")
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
                   .optional_input("q_norm_weight")
                   .optional_input("k_norm_weight")
                   .optional_input("query_seqlens", kInt32Type)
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
                   .attribute("causal", 1)
                   .attribute("sliding_window_cache", 0)
                   .attribute("qk_norm_epsilon", 1e-6)
                   .optional_attribute<double>("q_norm_epsilon")
                   .optional_attribute<double>("k_norm_epsilon")
                   .check(check_attributes_and_inputs)
                   .decompose_all(group_query_attention));
}

}  // namespace frit::ops
