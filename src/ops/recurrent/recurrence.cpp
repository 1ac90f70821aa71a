#include "ops/recurrent/recurrence.h"

#include "ops/quantized/quantized_products.h"
#include "ops/steps.h"

namespace frit::ops {
namespace {

enum Operand : uint8_t {
  kX,
  kW,
  kR,
  kB,
  kLengths,
  kFirstH,
  kFirstC,
  kPeepholes,
  kWScale,
  kRScale = kWScale + 2
};

Handle entry(Handle x, int position) { return without_axis(slice(x, 0, position, 1), 0); }

int direction_count(const graph::Call& call) {
  return call.attribute<std::string>("direction") == "bidirectional" ? 2 : 1;
}

// The whole layer is computed in the wide dtype, so that a 16-bit state is not rounded at every
// step.
class Layer {
 public:
  Layer(const Expansion& x, const Cell& cell)
      : x_(x),
        cell_(cell),
        directions_(direction_count(x)),
        activations_(activations_of(x, cell.activations, directions_)) {
    if (x.rank(kX) != 3 || x.rank(kR) != 3) x.invalid("needs X and R of rank 3");
    const Shape sizes = time_first(x.input(kX)).shape();
    length_ = sizes[0];
    batch_ = sizes[1];
    width_ = x.has_attribute("hidden_size") ? x.integer("hidden_size")
                                            : x.shape(kR)[has_bytes() ? 1 : 2];
    require_shape(x, kW, weights_shape(sizes[2]));
    require_shape(x, kR, weights_shape(width_));
    require_shape(x, kB, {directions_, gate_width() * 2});
    require_shape(x, kLengths, {batch_});
    require_shape(x, kPeepholes, {directions_, width_ * 3});
    for (const int state : {kFirstH, kFirstC}) {
      require_shape(x, state,
                    is_batch_first() ? Shape{batch_, directions_, width_}
                                     : Shape{directions_, batch_, width_});
    }
  }

  Handles results() const {
    Handles outputs;
    std::vector<Handles> states(cell_.states);
    for (int direction = 0; direction < directions_; ++direction) {
      const Handles ends = run(direction);
      outputs.push_back(with_axis(ends.back(), 1));
      for (int i = 0; i < cell_.states; ++i) states[i].push_back(with_axis(last_state(ends[i]), 0));
    }
    const Handle all = concat(outputs, 1);
    Handles results{is_batch_first() ? transpose(all, {2, 0, 1, 3}) : all};
    for (const Handles& state : states) results.push_back(time_first(concat(state, 0)));
    return map_to_vector(results, [&](Handle result) { return cast(result, x_.dtype(kX)); });
  }

 private:
  Expr gate_width() const { return width_ * cell_.gates; }

  bool has_bytes() const { return kByteTypes.contains(x_.dtype(kW)); }
  bool is_batch_first() const { return x_.has_attribute("layout") && x_.flag("layout"); }

  Shape weights_shape(const Expr& depth) const {
    return has_bytes() ? Shape{directions_, depth, gate_width()}
                       : Shape{directions_, gate_width(), depth};
  }

  // W or R as the right operand of a product.
  Handle matrix(int operand, int direction) const {
    return has_bytes() ? entry(x_.input(operand), direction)
                       : transpose(weights(operand, direction), {1, 0});
  }

  // The scale and the zero point have an element for each direction, or for each column.
  Quantization quantization_of(int weights, int scale, int direction) const {
    const auto parameter = [&](int operand) {
      const bool is_per_column = needed_input(x_, operand).rank() == 2;
      return entry(
          shaped_input(x_, operand,
                       is_per_column ? Shape{directions_, gate_width()} : Shape{directions_}),
          direction);
    };
    zero_point_input(x_, scale + 1, x_.dtype(weights));
    return {parameter(scale), parameter(scale + 1)};
  }

  Handle time_first(Handle value) const {
    return is_batch_first() ? transpose(value, {1, 0, 2}) : value;
  }

  Handle weights(int operand, int direction) const {
    return widen(entry(x_.input(operand), direction));
  }

  Handle first_state(int operand, int direction) const {
    if (!x_.has(operand)) return expand(widen(x_.input(kX).like(0)), {batch_, width_});
    return widen(entry(time_first(x_.input(operand)), direction));
  }

  // As in ONNX Runtime, a row whose sequence is empty ends in zeros, whatever the row's initial
  // state was.
  Handle last_state(Handle state) const {
    if (!x_.has(kLengths)) return state;
    const Handle lengths = reshape(x_.input(kLengths), {batch_, 1});
    return where(call("Less", {lengths.like(0), lengths}), state, state.like(0));
  }

  Expr deferred_width() const { return cell_.defers_last_bias ? width_ : 0; }

  Handle projected(int direction) const {
    const Handle input = widen(time_first(x_.input(kX)));
    const Handle w = matrix(kW, direction);
    const Handle product =
        has_bytes() ? multiply_in_bytes(x_, input, w, quantization_of(kW, kWScale, direction))
                    : call("MatMul", {input, w});
    if (!x_.has(kB)) return product;
    const Handle biases = weights(kB, direction);
    const Handle recurrent = slice(biases, 0, gate_width(), gate_width() - deferred_width());
    return product + (slice(biases, 0, 0, gate_width()) +
                      pad(recurrent, biases.like(0), {0}, {deferred_width()}));
  }

  // The step's operands, in which the scanned operands are still whole sequences.
  Handles step_operands(int direction) const {
    Handles operands(kRecurrenceZero + 1);
    for (int i = 0; i < cell_.states; ++i) operands[kH + i] = first_state(kFirstH + i, direction);
    operands[kProjected] = projected(direction);
    if (x_.has(kLengths)) {
      operands[kIsLive] = call("frit.IsLive", {x_.input(kLengths)}, {{"steps", Shape{length_}}});
    }
    operands[kRecurrence] = matrix(kR, direction);
    if (has_bytes()) {
      const Quantization found = quantization_of(kR, kRScale, direction);
      operands[kRecurrenceScale] = found.scale;
      operands[kRecurrenceZero] = found.zero_point;
    }
    if (x_.has(kB) && cell_.defers_last_bias) {
      operands[kStepBias] = slice(weights(kB, direction), 0, (gate_width() * 2) - width_, width_);
    }
    if (x_.has(kPeepholes)) operands[kStepPeepholes] = weights(kPeepholes, direction);
    return operands;
  }

  // Gives the last states, and then the output of every step.
  Handles run(int direction) const {
    Attributes attributes = activations_[direction];
    for (const std::string_view name : {std::string_view("clip"), cell_.option}) {
      if (x_.has_attribute(name)) attributes.insert(*x_.node().attributes.find(name));
    }
    const bool is_reversed = direction == 1 || x_.attribute<std::string>("direction") == "reverse";
    return run_steps(x_, {.op = cell_.step,
                          .operands = step_operands(direction),
                          .attributes = attributes,
                          .first_scanned = kProjected,
                          .first_fixed = kRecurrence,
                          .is_reversed = is_reversed});
  }

  const Expansion& x_;
  const Cell& cell_;
  int directions_;
  std::vector<Attributes> activations_;
  Expr length_;
  Expr batch_;
  Expr width_;
};

}  // namespace

void check_layer(const graph::Call& call) {
  check_choice(call, "direction", {"forward", "reverse", "bidirectional"});
  if (call.has_attribute("clip") && !(call.attribute<double>("clip") >= 0)) {
    call.invalid("needs a clip that is not negative");
  }
  if (!call.has_attribute("hidden_size")) return;
  const int64_t width = call.integer("hidden_size");
  if (width < 0 || width > sym::kMaxSize) call.invalid("has an impossible hidden_size");
}

OpDef layer_definition(std::string name, std::string summary) {
  return OpDef(std::move(name), std::move(summary))
      .input("X")
      .input("W")
      .as_factor()
      .input("R")
      .as_factor()
      .optional_input("B")
      .optional_input("sequence_lens", kIndexTypes)
      .optional_input("initial_h")
      .output("Y", Arity::kOptional)
      .output("Y_h", Arity::kOptional)
      .dtypes(kFloatTypes)
      .optional_attribute<Reals>("activation_alpha")
      .optional_attribute<Reals>("activation_beta")
      .optional_attribute<Texts>("activations")
      .optional_attribute<double>("clip")
      .attribute("direction", "forward")
      .optional_attribute<int64_t>("hidden_size")
      .attribute("layout", 0)
      .check(check_layer);
}

Handles run_layer(const Expansion& x, const Cell& cell) { return Layer(x, cell).results(); }

OpDef step_definition(std::string_view name, std::string summary) {
  return OpDef(std::string(name), std::move(summary))
      .input("h")
      .optional_input("c")
      .optional_input("projected")
      .optional_input("is_live", kBoolType)
      .optional_input("recurrence", kFloatTypes | kByteTypes)
      .optional_input("bias")
      .optional_input("peepholes")
      .optional_input("recurrence_scale")
      .optional_input("recurrence_zero_point", kByteTypes)
      .output("states_and_y", Arity::kVariadic)
      .required_attribute<Texts>("activations")
      .required_attribute<Reals>("alphas")
      .required_attribute<Reals>("betas")
      .optional_attribute<double>("clip");
}

Handles finish_step(const Expansion& x, Handles states) {
  states.push_back(states[kH]);
  if (!x.has(kIsLive)) return states;
  for (int i = 0; i < count_of(states); ++i) {
    const Handle otherwise = i + 1 < count_of(states) ? x.input(i) : states[i].like(0);
    states[i] = where(x.input(kIsLive), states[i], otherwise);
  }
  return states;
}

}  // namespace frit::ops
