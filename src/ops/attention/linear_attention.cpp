// LinearAttention: a Scan over the tokens, whose state is a matrix for each head of keys.
#include "ops/attention/heads.h"
#include "ops/steps.h"

namespace frit::ops {
namespace {

constexpr std::string_view kStep = "frit.LinearAttentionStep";

enum LinearOperand : uint8_t { kQuery, kKey, kValue, kPast, kDecay, kBeta };
enum StepOperand : uint8_t { kState, kStepQuery, kStepKey, kStepValue, kRetention, kRate };
// A step's operands broadcast along these axes.
enum StepAxis : uint8_t { kStepBatch, kStepHeads, kStepGroup, kKeySize, kValueSize };

Handles linear_attention_step(Expansion& x) {
  const Handle key = x.input(kStepKey);
  Handle state = x.has(kRetention) ? x.input(kState) * x.input(kRetention) : x.input(kState);
  Handle written = x.input(kStepValue);
  if (x.has(kRate)) written = x.input(kRate) * (written - reduce(state * key, "sum", {kKeySize}));
  state = state + (key * written);
  return {state, reduce(state * x.input(kStepQuery), "sum", {kKeySize})};
}

void check_rule(const graph::Call& call) {
  const auto& rule = call.attribute<std::string>("update_rule");
  const bool is_gated = rule == "gated" || rule == "gated_delta";
  const bool is_delta = rule == "delta" || rule == "gated_delta";
  check_choice(call, "update_rule", {"linear", "gated", "delta", "gated_delta"});
  if (call.has(kDecay) != is_gated) call.invalid("needs a decay if and only if its rule is gated");
  if (call.has(kBeta) != is_delta) call.invalid("needs a beta if and only if its rule is a delta");
  if (head_count(call, "q_num_heads") % head_count(call, "kv_num_heads") != 0) {
    call.invalid("needs as many query heads for each head of keys");
  }
}

// The operand, which is [batch, tokens, parts * size], as [batch, tokens, parts, size].
Handle in_parts(const Expansion& x, int operand, const Expr& parts) {
  const Shape query = ranked_input(x, kQuery, 3).shape();
  const Expr width = ranked_input(x, operand, 3).shape()[2];
  const Handle input = widen(shaped_input(x, operand, {query[0], query[1], width}));
  return transpose(split_heads(x, input, parts), {0, 2, 1, 3});
}

std::vector<Handle> linear_attention(Expansion& x) {
  const int64_t heads = x.integer("kv_num_heads");
  const int64_t group = x.integer("q_num_heads") / heads;
  const Handle query = in_parts(x, kQuery, heads * group);
  const Handle key = in_parts(x, kKey, heads);
  const Handle value = in_parts(x, kValue, heads);
  x.env().require(sym::equal(key.shape()[3], query.shape()[3]),
                  "queries and keys of one head size");
  const Expr batch = query.shape()[0];
  const Expr tokens = query.shape()[1];
  const Expr key_size = query.shape()[3];
  const Expr value_size = value.shape()[3];
  const auto for_steps = [&](Handle operand, int64_t members, const Expr& rows,
                             const Expr& columns) {
    return reshape(operand, {batch, tokens, heads, members, rows, columns});
  };
  const auto stretched = [&](Handle operand, const Expr& size) {
    require_fits(x, operand.shape(), {batch, tokens, heads, size});
    return for_steps(expand(operand, {batch, tokens, heads, size}), 1, size, 1);
  };

  const Shape state_shape{batch, heads, key_size, value_size};
  const Handle past = x.has(kPast) ? cast(shaped_input(x, kPast, state_shape), query.dtype())
                                   : expand(query.like(0), state_shape);
  const Handles operands{
      reshape(past, {batch, heads, 1, key_size, value_size}),
      for_steps(query, group, key_size, 1),
      for_steps(key, 1, key_size, 1),
      for_steps(value, 1, 1, value_size),
      x.has(kDecay) ? stretched(call("Exp", {in_parts(x, kDecay, heads)}), key_size) : Handle{},
      x.has(kBeta) ? stretched(transpose(in_parts(x, kBeta, 1), {0, 1, 3, 2}), 1) : Handle{}};
  const Handles ends = run_steps(x, {.op = kStep,
                                     .operands = operands,
                                     .first_scanned = kStepQuery,
                                     .first_fixed = count_of(operands),
                                     .axis = 1});

  const Handle read = reshape(ends[1], {batch, tokens, value_size * heads * group});
  return {cast(read * attention_scale(x, key_size, read.dtype()), x.dtype(kQuery)),
          cast(reshape(ends[0], state_shape), x.dtype(x.has(kPast) ? kPast : kQuery))};
}

}  // namespace

void add_linear_attention(Registry& registry) {
  registry.add(OpDef(std::string(kStep), "Writes one token into the state, and reads the state.")
                   .input("state")
                   .input("query")
                   .input("key")
                   .input("value")
                   .optional_input("retention")
                   .optional_input("rate")
                   .output("next_state")
                   .output("read")
                   .decompose_all(linear_attention_step));
  // A chunk_size is a hint that does not change the result.
  registry.add(OpDef("LinearAttention", "Attention through a state that each token updates.")
                   .input("query")
                   .input("key")
                   .input("value")
                   .optional_input("past_state", kFloatTypes)
                   .optional_input("decay")
                   .optional_input("beta")
                   .output("output")
                   .output("present_state")
                   .dtypes(kFloatTypes)
                   .required_attribute<int64_t>("q_num_heads")
                   .required_attribute<int64_t>("kv_num_heads")
                   .attribute("chunk_size", 64)
                   .attribute("scale", 0.0)
                   .attribute("update_rule", "gated_delta")
                   .check(check_rule)
                   .decompose_all(linear_attention));
}

}  // namespace frit::ops
