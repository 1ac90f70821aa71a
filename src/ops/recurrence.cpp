#include "ops/recurrence.h"

namespace frit::ops {
namespace {

using Handles = std::vector<Handle>;

enum Operand : uint8_t { kX, kW, kR, kB, kLengths, kFirstH, kFirstC, kPeepholes };

Handle entry(Handle x, int position) {
  const Shape shape = x.shape();
  return reshape(slice(x, 0, position, 1), {shape.begin() + 1, shape.end()});
}

Handle with_axis(Handle x, int axis) {
  Shape shape = x.shape();
  shape.insert(shape.begin() + axis, 1);
  return reshape(x, shape);
}

int direction_count(const graph::Call& call) {
  const auto& direction = call.attribute<std::string>("direction");
  if (direction == "bidirectional") return 2;
  if (direction == "forward" || direction == "reverse") return 1;
  call.invalid("has the unknown direction '" + direction + "'");
}

void check_layer(const graph::Call& call) {
  direction_count(call);
  if (call.has_attribute("clip") && !(call.attribute<double>("clip") >= 0)) {
    call.invalid("needs a clip that is not negative");
  }
  if (!call.has_attribute("hidden_size")) return;
  const int64_t width = call.integer("hidden_size");
  if (width < 0 || width > sym::kMaxSize) call.invalid("has an impossible hidden_size");
}

// Runs `step`, whose operands from kProjected up to kRecurrence have one more axis, for time.
Handles scan_steps(graph::Builder& builder, graph::Node step, bool is_reversed) {
  graph::Graph body;
  graph::Node scan{.op = builder.registry().find("Scan"), .outputs = step.outputs};
  int64_t scanned = 0;
  int captured = 0;
  for (int i = 0; i < count_of(step.inputs); ++i) {
    if (step.inputs[i] == graph::kAbsent) continue;
    scanned += i >= kProjected && i < kRecurrence ? 1 : 0;
    captured += i >= kRecurrence ? 1 : 0;
    scan.inputs.push_back(step.inputs[i]);
    step.inputs[i] = body.add({});
    body.inputs.push_back({{.name = step.op->inputs()[i].name}, step.inputs[i]});
  }
  for (graph::ValueId& output : step.outputs) {
    output = body.add({});
    body.outputs.push_back({{.name = "state"}, output});
  }
  body.nodes.push_back(std::move(step));
  scan.bodies = {{std::make_shared<const graph::Graph>(std::move(body)), captured}};
  scan.attributes = {{"num_scan_inputs", scanned},
                     {"scan_input_directions", Integers(scanned, is_reversed ? 1 : 0)},
                     {"scan_output_directions", Integers{is_reversed ? 1 : 0}}};
  return builder.call(std::move(scan));
}

// All of it is computed in the wide dtype, so that a 16-bit state is not rounded at every step.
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
    width_ = x.has_attribute("hidden_size") ? x.integer("hidden_size") : x.shape(kR)[2];
    require_shape(kW, {directions_, gate_width(), sizes[2]});
    require_shape(kR, {directions_, gate_width(), width_});
    require_shape(kB, {directions_, gate_width() * 2});
    require_shape(kLengths, {batch_});
    require_shape(kPeepholes, {directions_, width_ * 3});
    for (const int state : {kFirstH, kFirstC}) {
      require_shape(state, x.flag("layout") ? Shape{batch_, directions_, width_}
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
    Handles results{x_.flag("layout") ? transpose(all, {2, 0, 1, 3}) : all};
    for (const Handles& state : states) results.push_back(time_first(concat(state, 0)));
    return map_to_vector(results, [&](Handle result) { return cast(result, x_.dtype(kX)); });
  }

 private:
  void require_shape(int operand, const Shape& shape) const {
    if (!x_.has(operand)) return;
    const std::string& name = x_.node().op->inputs()[operand].name;
    if (x_.rank(operand) != count_of(shape)) x_.invalid("has the wrong rank for its input " + name);
    for (int axis = 0; axis < count_of(shape); ++axis) {
      x_.env().require(sym::equal(x_.shape(operand)[axis], shape[axis]),
                       "a fitting shape for " + name);
    }
  }

  Expr gate_width() const { return width_ * cell_.gates; }

  Handle time_first(Handle value) const {
    return x_.flag("layout") ? transpose(value, {1, 0, 2}) : value;
  }

  Handle weights(int operand, int direction) const {
    return widen(entry(x_.input(operand), direction));
  }

  Handle first_state(int operand, int direction) const {
    if (!x_.has(operand)) return expand(widen(x_.input(kX).like(0)), {batch_, width_});
    return widen(entry(time_first(x_.input(operand)), direction));
  }

  // As in ONNX Runtime, a row whose sequence is empty ends in zeros, whatever it began with.
  Handle last_state(Handle state) const {
    if (!x_.has(kLengths)) return state;
    const Handle lengths = reshape(x_.input(kLengths), {batch_, 1});
    return where(call("Less", {lengths.like(0), lengths}), state, state.like(0));
  }

  Expr deferred_width() const { return cell_.defers_last_bias ? width_ : 0; }

  Handle projected(int direction) const {
    const Handle product = call(
        "MatMul", {widen(time_first(x_.input(kX))), transpose(weights(kW, direction), {1, 0})});
    if (!x_.has(kB)) return product;
    const Handle biases = weights(kB, direction);
    const Handle recurrent = slice(biases, 0, gate_width(), gate_width() - deferred_width());
    return product + (slice(biases, 0, 0, gate_width()) +
                      pad(recurrent, biases.like(0), {0}, {deferred_width()}));
  }

  // With the operands that are scanned still whole.
  Handles step_operands(int direction) const {
    Handles operands(kStepPeepholes + 1);
    for (int i = 0; i < cell_.states; ++i) operands[kH + i] = first_state(kFirstH + i, direction);
    operands[kProjected] = projected(direction);
    if (x_.has(kLengths)) {
      operands[kIsLive] = call("frit.IsLive", {x_.input(kLengths)}, {{"steps", Shape{length_}}});
    }
    operands[kRecurrence] = transpose(weights(kR, direction), {1, 0});
    if (x_.has(kB) && cell_.defers_last_bias) {
      operands[kStepBias] = slice(weights(kB, direction), 0, (gate_width() * 2) - width_, width_);
    }
    if (x_.has(kPeepholes)) operands[kStepPeepholes] = weights(kPeepholes, direction);
    return operands;
  }

  // The last states, and then the output of every step.
  Handles run(int direction) const {
    Handles operands = step_operands(direction);
    // A model that streams takes one step a call. That needs no loop, and so fuses with the rest.
    const bool is_one_step = x_.env().facts().proves(sym::equal(length_, 1));
    for (const int scanned : {kProjected, kIsLive}) {
      Handle& operand = operands[scanned];
      if (is_one_step && operand.id != graph::kAbsent) operand = entry(operand, 0);
    }
    graph::Node step{.op = x_.builder().registry().find(cell_.step),
                     .inputs = map_to_vector(operands, [](Handle operand) { return operand.id; }),
                     .outputs = std::vector<graph::ValueId>(cell_.states + 1),
                     .attributes = activations_[direction],
                     .origin = x_.node().origin};
    for (const std::string_view name : {std::string_view("clip"), cell_.option}) {
      if (x_.has_attribute(name)) step.attributes.insert(*x_.node().attributes.find(name));
    }
    const bool is_reversed = direction == 1 || x_.attribute<std::string>("direction") == "reverse";
    if (!is_one_step) return scan_steps(x_.builder(), std::move(step), is_reversed);
    Handles ends = x_.builder().call(std::move(step));
    ends.back() = with_axis(ends.back(), 0);
    return ends;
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

OpDef layer_definition(std::string name, std::string summary) {
  return OpDef(std::move(name), std::move(summary))
      .input("X")
      .input("W")
      .input("R")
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
      .optional_input("recurrence")
      .optional_input("bias")
      .optional_input("peepholes")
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
