// What RNN, GRU and LSTM share: one product for all of the input, and then a Scan whose body is one
// step. The three layers differ only in that step.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "ops/common.h"

namespace frit::ops {

/// The operands of a step: first the states, then the scanned operands, and then the operands that
/// stay fixed. A step's results are the next states and then the output.
enum StepOperand : uint8_t {
  kH,
  kC,
  kProjected,
  kIsLive,
  kRecurrence,
  kStepBias,
  kStepPeepholes,
  kRecurrenceScale,
  kRecurrenceZero
};

struct Cell {
  /// The name of an operator that `step_definition` began.
  std::string_view step;
  int gates = 1;
  /// The number of states: 1 for h alone, or 2 for h and c.
  int states = 1;
  /// The activations of one direction, unless the node names other activations.
  Texts activations;
  /// An integer attribute of the layer that the step has too.
  std::string_view option;
  /// Whether the step adds the recurrent bias of the last gate, which the step gets as kStepBias.
  bool defers_last_bias = false;
};

/// Begins a layer's definition, with the inputs up to initial_h, the outputs up to Y_h, and the
/// attributes that RNN, GRU and LSTM all have.
OpDef layer_definition(std::string name, std::string summary);
/// Refuses the attributes of a layer that make no sense.
void check_layer(const graph::Call& call);
/// Gives Y, and the last value of each state. If W and R are bytes, they are transposed, their
/// scales and zero points follow the operands of LSTM, and the products are in integers.
std::vector<Handle> run_layer(const Expansion& x, const Cell& cell);
/// `run_layer` with LSTM's cell, which recurrent.cpp defines.
std::vector<Handle> run_lstm(Expansion& x);

OpDef step_definition(std::string_view name, std::string summary);
/// A step's results, given its next states. A row that has ended keeps its states and gives zeros.
std::vector<Handle> finish_step(const Expansion& x, std::vector<Handle> states);

// The next two functions are defined in recurrent_activations.cpp.

/// For each direction, the attributes by which a step knows its activations.
std::vector<Attributes> activations_of(const graph::Call& layer, const Texts& usual,
                                       int directions);
/// Applies the step's activation of that position.
Handle activate(const graph::Call& step, int position, Handle x);

}  // namespace frit::ops
