// Batches of padded sequences, of which operand `sequence_lens` gives the real lengths.
#include "ops/recurrent/recurrence.h"

namespace frit::ops {
namespace {

loop::Value checked_length(Element& e, int operand, const Expr& row, const Expr& steps) {
  const loop::Value length = cast(e.load(operand, {row}), DType::kInt64);
  const loop::Value fits = length <= e.builder().index(steps);
  e.check(fits & (length.like(0) <= length),
          "has a length in sequence_lens that is negative, or longer than the sequences");
  return length;
}

OpDef is_live() {
  return OpDef("frit.IsLive", "As [step, row, 1], whether the row's sequence has that step.")
      .input("sequence_lens", kIndexTypes)
      .output("is_live")
      .required_attribute<Shape>("steps")
      .shape([](Inference& call) {
        return Type{DType::kBool, {call.attribute<Shape>("steps")[0], call.shape(0)[0], 1}};
      })
      .lower([](Element& e) {
        const loop::Value length = checked_length(e, 0, e.index()[1], e.result().shape[0]);
        return e.builder().index(e.index()[0]) < length;
      });
}

void check_axes(const graph::Call& call) {
  const int64_t time = call.integer("time_axis");
  if ((time == 0 || time == 1) && call.integer("batch_axis") == 1 - time) return;
  call.invalid("needs 0 for one of batch_axis and time_axis, and 1 for the other");
}

Type reversed_type(const Inference& call) {
  if (call.rank(0) < 2) call.invalid("needs an input of rank 2 or more");
  require_shape(call, 1, {call.shape(0)[call.integer("batch_axis")]});
  return {call.dtype(0), call.shape(0)};
}

loop::Value reversed_element(Element& e) {
  const int64_t time = e.integer("time_axis");
  const Expr steps = e.shape(0)[time];
  Index source = e.index();
  const loop::Value length = checked_length(e, 1, source[1 - time], steps);
  const loop::Value step = e.builder().index(source[time]);
  const loop::Value mirrored = (length - step) - step.like(1);
  source[time] = e.builder().bind(select(step < length, mirrored, step), steps);
  return e.load(0, source);
}

}  // namespace

void add_sequence_lengths(Registry& registry) {
  registry.add(is_live());
  registry.add(OpDef("ReverseSequence", "Reverses each sequence of a batch, up to its own length.")
                   .input("input")
                   .input("sequence_lens", kInt64Type)
                   .output("Y")
                   .dtypes(kAnyType)
                   .attribute("batch_axis", 1)
                   .attribute("time_axis", 0)
                   .check(check_axes)
                   .shape(reversed_type)
                   .lower(reversed_element));
}

}  // namespace frit::ops
