// CausalConvWithState. It cannot use Conv, whose number of groups is an attribute and not a size.
#include "ops/attention/heads.h"

namespace frit::ops {
namespace {

enum CausalOperand : uint8_t { kInput, kWeight, kCausalBias, kPast };

OpDef filter_channels() {
  return OpDef("frit.FilterChannels", "Convolves each channel with its own row of the weight.")
      .input("input")
      .input("weight")
      .output("output")
      .dtypes(kFloatTypes)
      .attribute("dilation", 1)
      .shape([](Inference& call) {
        Shape shape = call.shape(kInput);
        shape[2] = shape[2] - ((call.shape(kWeight)[2] - 1) * call.integer("dilation"));
        return Type{compute_type(call.dtype(kInput)), shape};
      })
      .lower([](Element& e) {
        const Index at = e.index();
        return e.reduce(Op::kAdd, {e.shape(kWeight)[2]}, [&](const Index& tap) {
          const Expr place = at[2] + (tap[0] * e.integer("dilation"));
          const loop::Value sample = e.load(kInput, {at[0], at[1], place});
          return sample * e.load(kWeight, {at[1], 0, tap[0]});
        });
      });
}

std::vector<Handle> causal_conv(Expansion& x) {
  const auto& activation = x.attribute<std::string>("activation");
  check_choice(x, "activation", {"none", "silu", "swish"});
  const int64_t dilation = x.integer("dilation");
  if (dilation < 1) x.invalid("needs a dilation of at least 1");
  const Handle input = ranked_input(x, kInput, 3);
  const Shape shape = input.shape();
  const Expr taps = ranked_input(x, kWeight, 3).shape()[2];
  x.env().require(sym::at_least(taps, 1), "a weight that is not empty");
  const Handle weight = shaped_input(x, kWeight, {shape[1], 1, taps});
  const Expr history = (taps - 1) * dilation;
  const Handle padded =
      x.has(kPast) ? concat({shaped_input(x, kPast, {shape[0], shape[1], history}), input}, 2)
                   : pad(input, input.like(0), {0, 0, history}, {0, 0, 0});

  Handle result = call("frit.FilterChannels", {padded, weight}, {{"dilation", dilation}});
  if (x.has(kCausalBias)) result = result + widen(per_channel(x, kCausalBias, result));
  if (activation != "none") result = result * call("Sigmoid", {result});
  return {cast(result, input.dtype()), slice(padded, 2, shape[2], history)};
}

}  // namespace

void add_causal_conv(Registry& registry) {
  registry.add(filter_channels());
  registry.add(OpDef("CausalConvWithState", "Convolves each channel with its own past and present.")
                   .input("input")
                   .input("weight")
                   .optional_input("bias")
                   .optional_input("past_state")
                   .output("output")
                   .output("present_state")
                   .dtypes(kFloatTypes)
                   .attribute("activation", "none")
                   .attribute("dilation", 1)
                   .decompose_all(causal_conv));
}

}  // namespace frit::ops
