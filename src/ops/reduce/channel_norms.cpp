// The norms of [batch, channels, space...], which go by channel or by group of channels.
#include <algorithm>

#include "ops/conv/window.h"
#include "ops/reduce/moments.h"

namespace frit::ops {
namespace {

OpDef channel_norm(std::string name, std::string summary) {
  return OpDef(std::move(name), std::move(summary)).check(check_channels_first).dtypes(kFloatTypes);
}

void require_channels(const Expansion& x) {
  if (x.rank(0) < 2) x.invalid("needs an input with a batch axis and a channel axis");
}

Handle batch_statistic(const Expansion& x, int operand, Handle input) {
  return cast(per_channel(x, operand, input), input.dtype());
}

// Gives Y, and the running mean and variance with this batch's statistics mixed in.
std::vector<Handle> train_batch_normalization(const Expansion& x, Handle input) {
  Integers axes = axis_range(2, input.rank());
  axes.insert(axes.begin(), 0);
  const auto [mean, centred, variance] = moments(input, axes);
  const auto updated = [&](int operand, Handle current) {
    const double momentum = x.attribute<double>("momentum");
    const Handle kept = batch_statistic(x, operand, input) * input.like(momentum);
    const Handle mixed = kept + (current * input.like(1 - momentum));
    return cast(reshape(mixed, x.shape(operand)), x.dtype(operand));
  };
  const Handle deviation = inverse_deviation(x, variance);
  const Handle scaled = centred * (batch_statistic(x, 1, input) * deviation);
  return {scaled + batch_statistic(x, 2, input), updated(3, mean), updated(4, variance)};
}

Handle apply_batch_normalization(const Expansion& x, Handle input) {
  const Handle deviation = inverse_deviation(x, batch_statistic(x, 4, input));
  const Handle factor = batch_statistic(x, 1, input) * deviation;
  const Handle scaled = (input - batch_statistic(x, 3, input)) * factor;
  return scaled + batch_statistic(x, 2, input);
}

std::vector<Handle> batch_normalization(Expansion& x) {
  if (x.rank(0) == 0) x.invalid("needs an input with a batch axis");
  // A vector is a batch with one channel.
  const Handle input = widen(x.rank(0) == 1 ? reshape(x.input(0), {x.shape(0)[0], 1}) : x.input(0));
  const bool is_training = x.flag("training_mode");
  if (!is_training && (x.wants_output(1) || x.wants_output(2)))
    x.invalid("gives running statistics only in training_mode");
  std::vector<Handle> results = is_training ? train_batch_normalization(x, input)
                                            : std::vector{apply_batch_normalization(x, input)};
  results[0] = reshape(cast(results[0], x.dtype(0)), x.shape(0));
  return results;
}

Handle instance_normalization(Expansion& x) {
  require_channels(x);
  const Handle input = widen(x.input(0));
  const auto [mean, centred, variance] = moments(input, axis_range(2, x.rank(0)));
  const Handle deviation = inverse_deviation(x, variance);
  const Handle scaled = centred * (widen(per_channel(x, 1, input)) * deviation);
  return cast(scaled + widen(per_channel(x, 2, input)), x.dtype(0));
}

Expr distance(const Expr& a, const Expr& b) { return sym::max(a - b, b - a); }

// A vector as [groups, channels of a group, 1...], to meet `grouped`. Opset 18 has one element for
// each group, which broadcasts over the group's channels.
Handle per_group(const Expansion& x, int operand, Handle grouped) {
  const std::string& name = x.node().op->inputs()[operand].name;
  if (x.rank(operand) != 1) x.invalid("needs a vector for its input " + name);
  const Expr length = x.shape(operand)[0];
  const Expr groups = grouped.shape()[1];
  const Expr channels = x.shape(0)[1];
  const Expr miss = sym::min(distance(length, channels), distance(length, groups));
  x.env().require(sym::equal(miss, 0), "an element of " + name + " for each channel",
                  sym::equal(length, channels));
  Shape shape(grouped.rank() - 1, 1);
  shape[0] = groups;
  shape[1] = sym::floor_div(length, groups);
  const Handle split = reshape(cast(x.input(operand), grouped.dtype()), shape);
  shape[1] = grouped.shape()[2];
  return expand(split, shape);
}

Handle group_normalization(Expansion& x) {
  require_channels(x);
  const int64_t groups = x.integer("num_groups");
  if (groups < 1 || groups > sym::kMaxSize) x.invalid("needs a num_groups from 1 to 2^48");
  Shape shape = x.shape(0);
  x.env().require(sym::equal(sym::mod(shape[1], groups), 0), "a multiple of num_groups channels");
  shape[1] = sym::floor_div(shape[1], groups);
  shape.insert(shape.begin() + 1, groups);

  const Handle grouped = reshape(stashed(x), shape);
  // Each channel's mean comes first, so that vectors and threads can take the channels side by side
  // in any layout. A batch often has just one item, and an item just one group.
  const auto group_mean = [&](Handle data) {
    return reduce(reduce(data, "mean", axis_range(3, data.rank())), "mean", {2});
  };
  const Handle mean = group_mean(grouped);
  // The centred data is computed twice, since storing it would cost more.
  const Handle centred = grouped - mean;
  const Handle opposite = mean - grouped;
  const Handle variance = group_mean(opposite * opposite);
  const Handle deviation = inverse_deviation(x, variance);
  const Handle scaled = centred * (per_group(x, 1, grouped) * deviation);
  return reshape(cast(scaled + per_group(x, 2, grouped), x.dtype(0)), x.shape(0));
}

// The sum starts no earlier than the first channel, so it never takes more steps than there are
// channels.
loop::Value neighbourhood_sum(Element& e) {
  const int64_t size = std::min(e.integer("size"), 2 * sym::kMaxSize);
  const Expr channels = e.shape(0)[1];
  const Expr first = sym::max(e.index()[1] - ((size - 1) / 2), 0);
  const Expr last = sym::min(e.index()[1] + (size / 2), channels - 1);
  return e.reduce(Op::kAdd, {sym::min(channels, size)}, [&](const Index& step) {
    Index source = e.index();
    source[1] = sym::min(first + step[0], last);
    const loop::Value term = e.load(0, source);
    const loop::Value is_inside = e.builder().test(sym::at_most(first + step[0], last));
    return select(is_inside, term, term.like(0));
  });
}

Handle local_response_normalization(Expansion& x) {
  require_channels(x);
  const int64_t size = x.integer("size");
  if (size < 1) x.invalid("needs a size of at least 1");
  const double alpha = x.attribute<double>("alpha");
  const double bias = x.attribute<double>("bias");
  const Handle input = widen(x.input(0));
  const Handle squares = call("frit.NeighbourhoodSum", {input * input}, {{"size", size}});
  const Handle scaled = squares * input.like(alpha / static_cast<double>(size));
  const Handle base = scaled + input.like(bias);
  const Handle exponent = input.like(-x.attribute<double>("beta"));
  // Pow calls the C library for each element, and only a base that may not be positive needs Pow.
  const Handle factor = bias > 0 && alpha >= 0 ? call("Exp", {call("Log", {base}) * exponent})
                                               : call("Pow", {base, exponent});
  return cast(input * factor, x.dtype(0));
}

}  // namespace

void add_channel_norms(Registry& registry) {
  registry.add(
      channel_norm("BatchNormalization",
                   "Standardises each channel by given statistics, or in training by its own.")
          .input("X")
          .input("scale", kFloatTypes)
          .input("B", kFloatTypes)
          .input("input_mean", kFloatTypes)
          .input("input_var", kFloatTypes)
          .output("Y")
          .output("running_mean", Arity::kOptional)
          .output("running_var", Arity::kOptional)
          .attribute("epsilon", 1e-5)
          .attribute("momentum", 0.9)
          .attribute("training_mode", 0)
          .decompose_all(batch_normalization));
  registry.add(channel_norm("InstanceNormalization",
                            "Standardises each channel of each item, then scales and shifts.")
                   .input("input")
                   .input("scale")
                   .input("B")
                   .output("output")
                   .attribute("epsilon", 1e-5)
                   .decompose(instance_normalization));
  registry.add(
      channel_norm("GroupNormalization",
                   "Standardises each group of channels of each item, then scales and shifts.")
          .input("X")
          .input("scale")
          .input("bias")
          .output("Y")
          .required_attribute<int64_t>("num_groups")
          .attribute("epsilon", 1e-5)
          .attribute("stash_type", 1)
          .decompose(group_normalization));
  registry.add(
      unary("frit.NeighbourhoodSum", "The sum over a window of channels around each.", kFloatTypes)
          .required_attribute<int64_t>("size")
          .lower(neighbourhood_sum));
  registry.add(
      channel_norm("LRN", "X / (bias + alpha * the mean square over a window of channels)^beta.")
          .input("X")
          .output("Y")
          .required_attribute<int64_t>("size")
          .attribute("alpha", 1e-4)
          .attribute("beta", 0.75)
          .attribute("bias", 1.0)
          .decompose(local_response_normalization));
}

}  // namespace frit::ops
