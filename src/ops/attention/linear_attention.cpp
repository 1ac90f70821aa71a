// LinearAttention: a Scan over the tokens, whose state is a matrix for each head of values.
#include "ops/attention/heads.h"
#include "ops/steps.h"

namespace frit::ops {
namespace {

constexpr std::string_view kStep = "frit.LinearAttentionStep";

enum LinearOperand : uint8_t { kQuery, kKey, kValue, kPast, kDecay, kBeta };
enum StepOperand : uint8_t { kState, kStepQuery, kStepKey, kStepValue, kRetention, kRate };
// A step's operands broadcast along these axes. The state comes and goes without the group's axis,
// since a reshape outside the loop would copy the state.
enum StepAxis : uint8_t { kStepBatch, kStepHeads, kStepGroup, kKeySize, kValueSize };

Handles linear_attention_step(Expansion& x) {
  const Handle key = x.input(kStepKey);
  Handle state = with_axis(x.input(kState), kStepGroup);
  if (x.has(kRetention)) state = state * x.input(kRetention);
  Handle written = x.input(kStepValue);
  if (x.has(kRate)) written = x.input(kRate) * (written - reduce(state * key, "sum", {kKeySize}));
  state = state + (key * written);
  const Handle read = reduce(state * x.input(kStepQuery), "sum", {kKeySize});
  state = without_axis(state, kStepGroup);
  if (!x.flag("shows_state")) return {state, read};
  // A step has one result, so the state's rows follow the group's.
  return {state, concat({without_axis(read, kKeySize), state}, 2)};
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
  if (!call.flag("v_num_heads")) return;
  if (call.integer("q_num_heads") != call.integer("kv_num_heads") ||
      head_count(call, "v_num_heads") % call.integer("kv_num_heads") != 0) {
    call.invalid("needs a q_num_heads that equals its kv_num_heads and divides its v_num_heads");
  }
}

// The operand, which is [batch, tokens, parts * size], as [batch, tokens, parts * copies, size].
Handle in_parts(const Expansion& x, int operand, int64_t parts, int64_t copies = 1) {
  const Shape query = ranked_input(x, kQuery, 3).shape();
  const Expr width = ranked_input(x, operand, 3).shape()[2];
  const Handle input = widen(shaped_input(x, operand, {query[0], query[1], width}));
  const Handle repeated = repeat_heads(x, input, parts, parts * copies);
  return transpose(split_heads(x, repeated, parts * copies), {0, 2, 1, 3});
}

std::vector<Handle> linear_attention(Expansion& x) {
  const int64_t key_heads = x.integer("kv_num_heads");
  const int64_t heads = x.flag("v_num_heads") ? x.integer("v_num_heads") : key_heads;
  const int64_t group = x.integer("q_num_heads") / key_heads;
  const Handle query = in_parts(x, kQuery, key_heads * group, heads / key_heads);
  const Handle key = in_parts(x, kKey, key_heads, heads / key_heads);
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
      past,
      for_steps(query, group, key_size, 1),
      for_steps(key, 1, key_size, 1),
      for_steps(value, 1, 1, value_size),
      x.has(kDecay) ? stretched(call("Exp", {in_parts(x, kDecay, heads)}), key_size) : Handle{},
      x.has(kBeta) ? stretched(transpose(in_parts(x, kBeta, 1), {0, 1, 3, 2}), 1) : Handle{}};
  const bool shows_states = x.wants_output(2);
  const Handles ends = run_steps(x, {.op = kStep,
                                     .operands = operands,
                                     .attributes = {{"shows_state", int64_t{shows_states}}},
                                     .first_scanned = kStepQuery,
                                     .first_fixed = count_of(operands),
                                     .axis = 1});

  const Handle read = reshape(shows_states ? slice(ends[1], 3, 0, group) : ends[1],
                              {batch, tokens, value_size * heads * group});
  const DType state_dtype = x.dtype(x.has(kPast) ? kPast : kQuery);
  return {cast(read * attention_scale(x, key_size, read.dtype()), x.dtype(kQuery)),
          cast(ends[0], state_dtype),
          shows_states ? cast(slice(ends[1], 3, group, key_size), state_dtype) : Handle{}};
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
                   .attribute("shows_state", 0)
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
                   .output("states", Arity::kOptional)
                   .dtypes(kFloatTypes)
                   .required_attribute<int64_t>("q_num_heads")
                   .required_attribute<int64_t>("kv_num_heads")
                   .attribute("chunk_size", 64)
                   .attribute("scale", 0.0)
                   .attribute("update_rule", "gated_delta")
                   .attribute("v_num_heads", 0)
                   .check(check_rule)
                   .decompose_all(linear_attention));
}

}  // namespace frit::ops
