// ONNX Runtime's Attention, which projects its own input, and MultiHeadAttention, which does not.
#include <algorithm>
#include <array>
#include <cfloat>

#include "ops/attention/heads.h"

namespace frit::ops {
namespace {

using Triple = std::array<Handle, 3>;  // queries, keys and values

// `bounds` is a vector that holds where the keys of each batch item end. A vector of twice the
// batch's length goes on with where the keys start. In a vector of 3 * batch + 2 elements, the
// elements after the ends only repeat the ends, in a way that suits GPUs.
Handle bias_of_bounds(const Expansion& x, Handle bounds, const Shape& scores, double hidden) {
  const Expr& batch = scores[0];
  const Expr length = bounds.shape()[0];
  const auto has_length = [&](const Expr& size) {
    return x.env().facts().simplify(sym::indicator(sym::equal(length, size)));
  };
  const Expr has_starts = has_length(batch * 2);
  x.env().require(sym::at_least(has_length(batch) + has_starts + has_length((batch * 3) + 2), 1),
                  "one or two positions in its mask for each of the batch",
                  sym::equal(length, batch));
  const auto per_batch = [&](const Expr& start) {
    return reshape(cast(slice(bounds, 0, start, batch), DType::kInt64), {batch, 1, 1, 1});
  };
  const Handle first = per_batch(batch * has_starts) * size_value(x.builder(), has_starts);
  const Handle zero = x.builder().scalar(Scalar::from_real(DType::kFloat32, 0));
  return keep_range(expand(zero, {batch, 1, 1, scores[3]}), 3, first, per_batch(0), hidden);
}

// A mask does not rule keys out, but adds mask_filter_value to the masked keys' scores.
Handle bias_of_mask(const Expansion& x, Handle mask, const Shape& scores) {
  const double hidden = x.attribute<double>("mask_filter_value");
  if (mask.rank() == 1) return bias_of_bounds(x, mask, scores, hidden);
  if (mask.rank() != 2 && mask.rank() != 3) {
    x.unsupported("has a mask of rank " + std::to_string(mask.rank()));
  }
  Shape shape = mask.shape();
  shape.insert(shape.begin() + 1, 4 - mask.rank(), 1);
  const Handle zero = x.builder().scalar(Scalar::from_real(DType::kFloat32, 0));
  return where(call("Greater", {reshape(mask, shape), mask.like(0)}), zero, zero.like(hidden));
}

void apply_masks(const Expansion& x, Attention& attention, int mask, int bias, const Expr& past) {
  if (x.has(bias)) attention.add(ranked_input(x, bias, 4));
  if (x.has(mask)) attention.add(bias_of_mask(x, x.input(mask), attention.shape()));
  if (!x.flag("unidirectional")) return;
  // The last query sees every key, even if there are more new keys than queries.
  graph::Builder& builder = x.builder();
  const Handle seen = iota(builder, attention.shape()[2], 1) + size_value(builder, 1);
  const Handle end =
      where(call("Less", {seen, size_value(builder, attention.shape()[2])}),
            seen + size_value(builder, past), size_value(builder, attention.shape()[3]));
  attention.keep_keys(end.like(0), end);
}

// A past that shares its buffer with the present keeps its shape, and has `filled` entries on its
// last axis but one. The present is the past with the new entries written after those.
Handle written_after(const Expansion& x, int past, const Expr& filled, Handle entries) {
  const int axis = entries.rank() - 2;
  Shape shape = entries.shape();
  const Expr capacity = ranked_input(x, past, entries.rank()).shape()[axis];
  x.env().require(sym::at_most(filled + shape[axis], capacity),
                  "a past with room for its tokens after its past_sequence_length");
  shape[axis] = capacity;
  const Handle starts = expand(size_value(x.builder(), filled), {shape[0]});
  return call("frit.WriteCache", {shaped_input(x, past, shape), entries, starts},
              {{"axis", int64_t{axis}}});
}

OpDef with_attention_attributes(OpDef definition) {
  return definition.dtypes(kFloatTypes)
      .required_attribute<int64_t>("num_heads")
      .attribute("mask_filter_value", -10000.0)
      .attribute("scale", 0.0)
      .attribute("unidirectional", 0);
}

namespace projecting {

enum Operand : uint8_t { kInput, kWeights, kBias, kMask, kPast, kScoreBias, kPastLength };

Shape hidden_sizes(const Expansion& x, const Expr& total) {
  Shape sizes(3, sym::floor_div(total, 3));
  if (x.has_attribute("qkv_hidden_sizes")) {
    const auto& stated = x.attribute<Integers>("qkv_hidden_sizes");
    if (stated.size() != 3 || std::ranges::min(stated) < 0) x.invalid("needs 3 qkv_hidden_sizes");
    sizes.assign(stated.begin(), stated.end());
  }
  x.env().require(sym::equal(sizes[0] + sizes[1] + sizes[2], total),
                  "weights for its queries, keys and values");
  return sizes;
}

Triple project(const Expansion& x) {
  const Handle weights = ranked_input(x, kWeights, 2);
  const Expr total = weights.shape()[1];
  Handle all = call("MatMul", {ranked_input(x, kInput, 3), weights});
  if (x.has(kBias)) all = all + shaped_input(x, kBias, {total});
  const Shape sizes = hidden_sizes(x, total);
  const auto part = [&](const Expr& start, const Expr& size) {
    return split_heads(x, slice(all, 2, start, size), head_count(x, "num_heads"));
  };
  return {part(0, sizes[0]), part(sizes[0], sizes[1]), part(sizes[0] + sizes[1], sizes[2])};
}

Handle stacked(Handle keys, Handle values) {
  return concat({with_axis(keys, 0), with_axis(values, 0)}, 0);
}

Handles attend(Expansion& x) {
  if (x.flag("do_rotary")) x.unsupported("has do_rotary");
  auto [queries, keys, values] = project(x);
  Handle present;
  Expr past = 0;
  if (x.has(kPast) || x.wants_output(1)) present = stacked(keys, values);
  if (x.has(kPast)) {
    Shape shape = present.shape();
    const Expr added = shape[3];
    if (x.flag("past_present_share_buffer")) {
      needed_input(x, kPastLength);
      past = size_input(x, kPastLength);
      present = written_after(x, kPast, past, present);
    } else {
      past = shape[3] = ranked_input(x, kPast, 5).shape()[3];
      present = concat({shaped_input(x, kPast, shape), present}, 3);
    }
    const Handle filled = slice(present, 3, 0, past + added);
    keys = without_axis(slice(filled, 0, 0, 1), 0);
    values = without_axis(slice(filled, 0, 1, 1), 0);
  }
  Attention attention(x, queries, keys);
  apply_masks(x, attention, kMask, kScoreBias, past);
  return {attention.result(values, Attention::Heads::kMerged), present};
}

OpDef definition() {
  return with_attention_attributes(
             OpDef("com.microsoft.Attention", "Projects the input to Q, K and V, and attends."))
      .input("input")
      .input("weights")
      .as_factor()
      .optional_input("bias")
      .optional_input("mask_index", kInt32Type)
      .optional_input("past")
      .optional_input("attention_bias")
      .optional_input("past_sequence_length", kInt32Type)
      .giving_sizes()
      .output("output")
      .output("present", Arity::kOptional)
      .attribute("do_rotary", 0)
      .attribute("past_present_share_buffer", 0)
      .optional_attribute<Integers>("qkv_hidden_sizes")
      .optional_attribute<int64_t>("rotary_embedding_dim")
      .decompose_all(attend);
}

}  // namespace projecting

namespace multi_head {

enum Operand : uint8_t {
  kQuery,
  kKey,
  kValue,
  kBias,
  kMask,
  kScoreBias,
  kPastKey,
  kPastValue,
  kPastLength,
  kIndirection,
};

// One of the `count` parts of an operand that is [batch, length, heads, count, head size].
Handle unpack(const Expansion& x, int operand, int count, int part) {
  const Shape shape = x.shape(operand);
  const Handle packed =
      shaped_input(x, operand, {shape[0], shape[1], x.integer("num_heads"), count, shape[4]});
  return transpose(reshape(slice(packed, 3, part, 1), {shape[0], shape[1], shape[2], shape[4]}),
                   {0, 2, 1, 3});
}

bool has_split_keys(const Expansion& x) { return x.has(kKey) && x.rank(kKey) == 4; }

Triple read_heads(const Expansion& x) {
  const int64_t heads = head_count(x, "num_heads");
  const auto split = [&](int operand) {
    return split_heads(x, ranked_input(x, operand, 3), heads);
  };
  if (x.rank(kQuery) == 5 && !x.has(kKey) && !x.has(kValue)) {
    return {unpack(x, kQuery, 3, 0), unpack(x, kQuery, 3, 1), unpack(x, kQuery, 3, 2)};
  }
  if (needed_input(x, kKey).rank() == 5 && !x.has(kValue)) {
    return {split(kQuery), unpack(x, kKey, 2, 0), unpack(x, kKey, 2, 1)};
  }
  if (!has_split_keys(x)) return {split(kQuery), split(kKey), split(kValue)};
  x.env().require(sym::equal(x.shape(kKey)[1], heads), "as many heads of keys as its num_heads");
  return {split(kQuery), x.input(kKey), ranked_input(x, kValue, 4)};
}

// Keys and values that come split into heads are a cache, and have their bias already.
void add_bias(const Expansion& x, Triple& parts) {
  const auto width = [](Handle part) { return part.shape()[1] * part.shape()[3]; };
  const Handle bias = shaped_input(x, kBias, {width(parts[0]) + width(parts[1]) + width(parts[2])});
  Expr start = 0;
  for (Handle& part : std::span(parts).first(has_split_keys(x) ? 1 : 3)) {
    const Handle own = slice(bias, 0, start, width(part));
    start = start + width(part);
    part = part + reshape(own, {part.shape()[1], 1, part.shape()[3]});
  }
}

// In a beam search, cache_indirection [batch, beams, capacity] says which beam's buffer holds each
// past token. As in ONNX Runtime, a step of several tokens reads each beam's own buffer.
Handle follow_beams(const Expansion& x, Handle cache, const Expr& past) {
  const Shape table = ranked_input(x, kIndirection, 3).shape();
  const Shape shape = cache.shape();
  x.env().require(sym::equal(table[0] * table[1], shape[0]), "a cache_indirection for each beam");
  x.env().require(sym::at_least(table[2], shape[2]), "a cache_indirection for each token");
  graph::Builder& builder = x.builder();
  const Expr followed = past * sym::indicator(sym::equal(x.shape(kQuery)[1], 1));
  const Handle given = cast(slice(x.input(kIndirection), 2, 0, shape[2]), DType::kInt64);
  const Handle beams = where(call("Less", {iota(builder, shape[2]), size_value(builder, followed)}),
                             given, iota(builder, table[1], 1));
  const Shape apart{table[0], table[1], shape[1], shape[2], shape[3]};
  const Handle indices = expand(with_axis(with_axis(beams, 2), 4), apart);
  return reshape(call("GatherElements", {reshape(cache, apart), indices}, {{"axis", int64_t{1}}}),
                 shape);
}

struct Cache {
  Handle present;
  Handle attended;
};

bool shares_buffers(const Expansion& x) { return x.has(kPastKey) && x.has(kPastLength); }

Cache extend_cache(const Expansion& x, int operand, const Expr& past, Handle entries) {
  if (!shares_buffers(x)) {
    const Handle present = after_past(x, operand, entries);
    return {present, present};
  }
  const Handle present = written_after(x, operand, past, entries);
  const Handle filled = slice(present, 2, 0, past + entries.shape()[2]);
  return {present, x.has(kIndirection) ? follow_beams(x, filled, past) : filled};
}

Handles attend(Expansion& x) {
  if (x.has(kIndirection) && x.has(kPastKey) && !x.has(kPastLength)) {
    x.invalid("needs a past_sequence_length beside its cache_indirection");
  }
  if (x.has(kPastKey) != x.has(kPastValue)) {
    x.invalid("needs both past_key and past_value, or neither");
  }
  Triple parts = read_heads(x);
  if (x.has(kBias)) add_bias(x, parts);
  Expr past = x.has(kPastKey) ? ranked_input(x, kPastKey, 4).shape()[2] : Expr(0);
  if (shares_buffers(x)) past = size_input(x, kPastLength);
  const Cache keys = extend_cache(x, kPastKey, past, parts[1]);
  const Cache values = extend_cache(x, kPastValue, past, parts[2]);
  Attention attention(x, parts[0], keys.attended);
  apply_masks(x, attention, kMask, kScoreBias, past);
  // ONNX Runtime shows a hidden key by the lowest finite score.
  const Handle shown = call("Max", {attention.scores(), keys.present.like(-FLT_MAX)});
  return {attention.result(values.attended, Attention::Heads::kMerged), keys.present,
          values.present, shown};
}

OpDef definition() {
  return with_attention_attributes(
             OpDef("com.microsoft.MultiHeadAttention", "Adds a bias to Q, K and V, and attends."))
      .input("query")
      .optional_input("key")
      .optional_input("value")
      .optional_input("bias")
      .optional_input("key_padding_mask", kInt32Type)
      .optional_input("attention_bias")
      .optional_input("past_key")
      .optional_input("past_value")
      .optional_input("past_sequence_length", kInt32Type)
      .giving_sizes()
      .optional_input("cache_indirection", kInt32Type)
      .output("output")
      .output("present_key", Arity::kOptional)
      .output("present_value", Arity::kOptional)
      .output("qk", Arity::kOptional)
      .decompose_all(attend);
}

}  // namespace multi_head
}  // namespace

void add_microsoft_attention(Registry& registry) {
  registry.add(projecting::definition());
  registry.add(multi_head::definition());
}

}  // namespace frit::ops
