// ONNX Runtime's LinearAttention and CausalConvWithState, in terms of ONNX's own.
#include <algorithm>

#include "ops/attention/heads.h"

namespace frit::ops {
namespace {

// Refuses the attributes that only ONNX Runtime's CUDA kernels take.
void check_unset(const graph::Call& call, std::initializer_list<std::string_view> attributes) {
  for (const std::string_view name : attributes) {
    if (call.flag(name)) call.unsupported("has a " + std::string(name));
  }
}

// kv_num_heads counts the heads of values and states. There may be fewer heads of queries, and
// fewer heads of keys, whose number follows from the keys' width.
Handles microsoft_linear_attention(Expansion& x) {
  constexpr int kDecays = 4;
  constexpr int kBetas = 5;
  const int64_t heads = head_count(x, "kv_num_heads");
  const int64_t query_heads = head_count(x, "q_num_heads");
  const int64_t result_heads = std::max(heads, query_heads);
  const Handle queries = split_heads(x, ranked_input(x, 0, 3), query_heads);
  const Expr size = queries.shape()[3];
  x.env().require(sym::at_least(size, 1), "heads that are not empty");
  const Expr key_heads = sym::floor_div(ranked_input(x, 1, 3).shape()[2], size);
  x.env().require(sym::at_least(key_heads, 1), "at least one head of keys");

  Handles operands = x.inputs();
  operands[0] = repeat_heads(x, operands[0], query_heads, result_heads);
  operands[1] = repeat_heads(x, operands[1], key_heads, heads);
  // An operand that the rule has no use for is ignored.
  const auto& rule = x.attribute<std::string>("update_rule");
  if (x.has(kDecays) && !rule.starts_with("gated")) operands[kDecays] = {};
  if (x.has(kBetas) && !rule.ends_with("delta")) operands[kBetas] = {};
  return call_all("LinearAttention", operands,
                  {{"q_num_heads", result_heads},
                   {"kv_num_heads", heads},
                   {"scale", x.attribute<double>("scale")},
                   {"update_rule", rule}},
                  2);
}

void check_causal_conv(const graph::Call& call) {
  check_unset(call, {"state_window", "state_length", "state_update_capacity", "input_channels",
                     "input_channel_offset"});
  if (call.integer("ndim") != 1) call.unsupported("has an ndim other than 1");
  const int64_t layout = call.integer("state_channels_last");
  if (layout != -1 && layout != call.integer("channels_last")) {
    call.unsupported("has a state in another layout than its input");
  }
}

// With channels_last, all the axes after the batch and the sequence hold channels.
Handles microsoft_causal_conv(Expansion& x) {
  constexpr int kPastState = 3;
  if (x.wants_output(2)) x.unsupported("gives a state_update");
  const Attributes attributes{{"activation", x.attribute<std::string>("activation")},
                              {"dilation", x.integer("dilation")}};
  Handles operands = x.inputs();
  if (!x.flag("channels_last")) {
    const Handles results = call_all("CausalConvWithState", operands, attributes, 2);
    return {results[0], results[1], Handle{}};
  }
  if (x.rank(0) < 3) x.invalid("needs an input of rank 3 or more");
  const Shape shape = x.shape(0);
  const auto of_length = [&](const Expr& length) {
    Shape sizes = shape;
    sizes[1] = length;
    return sizes;
  };
  const auto channels_first = [&](int operand) {
    const Expr length = ranked_input(x, operand, x.rank(0)).shape()[1];
    const Shape merged{shape[0], length, sym::product(std::span(shape).subspan(2))};
    return transpose(reshape(shaped_input(x, operand, of_length(length)), merged), {0, 2, 1});
  };
  const auto channels_last = [&](Handle result) {
    return reshape(transpose(result, {0, 2, 1}), of_length(result.shape()[2]));
  };
  operands[0] = channels_first(0);
  if (x.has(kPastState)) operands[kPastState] = channels_first(kPastState);
  const Handles results = call_all("CausalConvWithState", operands, attributes, 2);
  return {channels_last(results[0]), channels_last(results[1]), Handle{}};
}

}  // namespace

void add_microsoft_stateful(Registry& registry) {
  registry.add(OpDef("com.microsoft.LinearAttention",
                     "LinearAttention, with any fewer heads of queries and of keys.")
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
                   .attribute("state_window", 0)
                   .attribute("update_rule", "gated_delta")
                   .check([](const graph::Call& call) { check_unset(call, {"state_window"}); })
                   .decompose_all(microsoft_linear_attention));
  registry.add(OpDef("com.microsoft.CausalConvWithState",
                     "CausalConvWithState, with the channels first or last.")
                   .input("input")
                   .input("weight")
                   .optional_input("bias")
                   .optional_input("past_state")
                   .output("output")
                   .output("present_state")
                   .output("state_update", Arity::kOptional)
                   .dtypes(kFloatTypes)
                   .attribute("activation", "none")
                   .attribute("channels_last", 0)
                   .attribute("dilation", 1)
                   .attribute("input_channel_offset", 0)
                   .attribute("input_channels", 0)
                   .attribute("ndim", 1)
                   .attribute("state_channels_last", -1)
                   .attribute("state_length", 0)
                   .attribute("state_update_capacity", 0)
                   .attribute("state_window", 0)
                   .check(check_causal_conv)
                   .decompose_all(microsoft_causal_conv));
}

}  // namespace frit::ops
