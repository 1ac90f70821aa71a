// RNN, GRU and LSTM, each defined by its step.
#include "ops/quantized/quantized_products.h"
#include "ops/recurrent/recurrence.h"

namespace frit::ops {
namespace {

constexpr std::string_view kRnnStep = "frit.RnnStep";
constexpr std::string_view kGruStep = "frit.GruStep";
constexpr std::string_view kLstmStep = "frit.LstmStep";

// Takes `count` gates, from gate `first` on. The gates lie side by side on the last axis of `all`.
Handle gates(const Expansion& x, Handle all, int first, int count = 1) {
  const Expr width = x.shape(kH)[1];
  return slice(all, all.rank() - 1, width * first, width * count);
}

Handle clip_and_activate(const Expansion& x, int activation, Handle sum) {
  if (x.has_attribute("clip")) {
    const double bound = x.attribute<double>("clip");
    sum = call("Clip", {sum, sum.like(-bound), sum.like(bound)});
  }
  return activate(x, activation, sum);
}

Handle gate_sums(const Expansion& x) {
  const Handle h = x.input(kH);
  const Handle r = x.input(kRecurrence);
  if (!x.has(kRecurrenceScale)) return x.input(kProjected) + call("MatMul", {h, r});
  return x.input(kProjected) +
         multiply_in_bytes(x, h, r, {x.input(kRecurrenceScale), x.input(kRecurrenceZero)});
}

Handles rnn_step(Expansion& x) { return finish_step(x, {clip_and_activate(x, 0, gate_sums(x))}); }

// The gates lie in the order update, reset, hidden.
Handles gru_step(Expansion& x) {
  const Handle h = x.input(kH);
  const bool resets_late = x.flag("linear_before_reset");
  const Handle products =
      call("MatMul", {h, gates(x, x.input(kRecurrence), 0, resets_late ? 3 : 2)});
  const auto gate = [&](int position, int activation, Handle recurrent) {
    return clip_and_activate(x, activation, gates(x, x.input(kProjected), position) + recurrent);
  };
  const Handle update = gate(0, 0, gates(x, products, 0));
  const Handle reset = gate(1, 0, gates(x, products, 1));
  Handle recurrent = resets_late ? gates(x, products, 2)
                                 : call("MatMul", {reset * h, gates(x, x.input(kRecurrence), 2)});
  if (x.has(kStepBias)) recurrent = recurrent + x.input(kStepBias);
  const Handle hidden = gate(2, 1, resets_late ? reset * recurrent : recurrent);
  return finish_step(x, {((h.like(1) - update) * hidden) + (update * h)});
}

// The gates lie in the order input, output, forget, cell.
Handles lstm_step(Expansion& x) {
  const Handle c = x.input(kC);
  const Handle sums = gate_sums(x);
  const auto gate = [&](int position, Handle seen) {
    Handle sum = gates(x, sums, position);
    if (x.has(kStepPeepholes)) sum = sum + (gates(x, x.input(kStepPeepholes), position) * seen);
    return clip_and_activate(x, 0, sum);
  };
  const Handle admit = gate(0, c);
  const Handle keep = x.flag("input_forget") ? admit.like(1) - admit : gate(2, c);
  const Handle next_c = (keep * c) + (admit * clip_and_activate(x, 1, gates(x, sums, 3)));
  return finish_step(x, {gate(1, next_c) * activate(x, 2, next_c), next_c});
}

Handles rnn(Expansion& x) { return run_layer(x, {.step = kRnnStep, .activations = {"Tanh"}}); }

Handles gru(Expansion& x) {
  return run_layer(x, {.step = kGruStep,
                       .gates = 3,
                       .activations = {"Sigmoid", "Tanh"},
                       .option = "linear_before_reset",
                       .defers_last_bias = x.flag("linear_before_reset")});
}

}  // namespace

Handles run_lstm(Expansion& x) {
  return run_layer(x, {.step = kLstmStep,
                       .gates = 4,
                       .states = 2,
                       .activations = {"Sigmoid", "Tanh", "Tanh"},
                       .option = "input_forget"});
}

void add_recurrent(Registry& registry) {
  registry.add(step_definition(kRnnStep, "One step of an RNN.").decompose_all(rnn_step));
  registry.add(step_definition(kGruStep, "One step of a GRU.")
                   .attribute("linear_before_reset", 0)
                   .decompose_all(gru_step));
  registry.add(step_definition(kLstmStep, "One step of an LSTM.")
                   .attribute("input_forget", 0)
                   .decompose_all(lstm_step));
  registry.add(layer_definition("RNN", "A simple recurrent layer.").decompose_all(rnn));
  registry.add(layer_definition("GRU", "A layer of gated recurrent units.")
                   .attribute("linear_before_reset", 0)
                   .decompose_all(gru));
  registry.add(layer_definition("LSTM", "A long short-term memory layer.")
                   .optional_input("initial_c")
                   .optional_input("P")
                   .output("Y_c", Arity::kOptional)
                   .attribute("input_forget", 0)
                   .decompose_all(run_lstm));
}

}  // namespace frit::ops
