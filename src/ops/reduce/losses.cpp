// Classification losses, over scores [batch, classes, space...] and labels [batch, space...].
#include "ops/common.h"

namespace frit::ops {
namespace {

void check_reduction(const graph::Call& call) {
  check_choice(call, "reduction", {"none", "sum", "mean"});
}

void check_shapes(const Expansion& x) {
  if (x.rank(0) < 2) x.invalid("needs an input with a batch axis and an axis of classes");
  if (x.rank(1) != x.rank(0) - 1) x.invalid("needs labels with one axis fewer than its scores");
  for (int axis = 0; axis < x.rank(1); ++axis) {
    x.env().require(sym::equal(x.shape(1)[axis], x.shape(0)[axis == 0 ? 0 : axis + 1]),
                    "a label for each row of scores");
  }
  require_shape(x, 2, {x.shape(0)[1]});
}

// The element that each label picks from its row.
Handle pick(Handle scores, Handle labels) {
  return without_axis(call("GatherElements", {scores, with_axis(labels, 1)}, {{"axis", 1}}), 1);
}

Handle total(Handle x) { return reshape(reduce(x, "sum", axis_range(0, x.rank())), {}); }

// A label that is ignored may be out of range, and the score that stands in for it may be infinite.
// So such a label is replaced before the lookup, and the label's loss is replaced after the lookup.
Handle negative_log_likelihood(const Expansion& x, Handle logarithms) {
  Handle labels = cast(x.input(1), DType::kInt64);
  Handle is_ignored = x.builder().scalar(Scalar::from_integer(DType::kBool, 0));
  if (x.has_attribute("ignore_index")) {
    const Scalar ignored = Scalar::from_integer(DType::kInt64, x.integer("ignore_index"));
    is_ignored = call("Equal", {labels, x.builder().scalar(ignored)});
    labels = where(is_ignored, labels.like(0), labels);
  }
  const Handle zero = logarithms.like(0);
  const Handle weights = x.has(2) ? call("Gather", {widen(x.input(2)), labels})
                                  : expand(logarithms.like(1), labels.shape());
  Handle loss = where(is_ignored, zero, call("Neg", {pick(logarithms, labels)}) * weights);

  const auto& reduction = x.attribute<std::string>("reduction");
  if (reduction != "none") loss = total(loss);
  if (reduction == "mean") loss = loss / total(where(is_ignored, zero, weights));
  return cast(loss, x.dtype(0));
}

OpDef loss(std::string name, std::string summary) {
  return OpDef(std::move(name), std::move(summary))
      .dtypes(kFloatTypes)
      .optional_attribute<int64_t>("ignore_index")
      .attribute("reduction", "mean")
      .check(check_reduction);
}

}  // namespace

void add_losses(Registry& registry) {
  registry.add(
      loss("NegativeLogLikelihoodLoss",
           "Minus the input at each target's class, weighted, and then summed or averaged.")
          .input("input")
          .input("target", kIndexTypes)
          .optional_input("weight")
          .output("loss")
          .decompose([](Expansion& x) {
            check_shapes(x);
            return negative_log_likelihood(x, widen(x.input(0)));
          }));
  registry.add(loss("SoftmaxCrossEntropyLoss",
                    "NegativeLogLikelihoodLoss of the scores' LogSoftmax along axis 1.")
                   .input("scores")
                   .input("labels", kIndexTypes)
                   .optional_input("weights")
                   .output("output")
                   .output("log_prob", Arity::kOptional)
                   .decompose_all([](Expansion& x) -> std::vector<Handle> {
                     check_shapes(x);
                     const Handle logarithms =
                         call("LogSoftmax", {widen(x.input(0))}, {{"axis", int64_t{1}}});
                     return {negative_log_likelihood(x, logarithms), cast(logarithms, x.dtype(0))};
                   }));
}

}  // namespace frit::ops
