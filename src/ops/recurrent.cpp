// LSTM: one product for all of the input, and then a Scan whose body is one step.
#include <array>

#include "ops/common.h"

namespace frit::ops {
namespace {

using Handles = std::vector<Handle>;

constexpr std::string_view kStep = "frit.LstmStep";

// The operands of LSTM, and those of a step. A step's states come first, then what is scanned.
enum Operand : uint8_t { kX, kW, kR, kB, kLengths, kFirstH, kFirstC, kPeepholes };
enum StepOperand : uint8_t { kH, kC, kProjected, kIsLive, kRecurrence, kStepPeepholes };

// Part `position` of the last axis, whose parts have this width.
Handle part(Handle x, int position, const Expr& width) {
  Shape starts(x.rank());
  Shape shape = x.shape();
  starts.back() = width * position;
  shape.back() = width;
  return call("frit.Stride", {x},
              {{"starts", starts}, {"steps", Shape(x.rank(), 1)}, {"shape", shape}});
}

Handle entry(Handle x, int position) {
  Shape shape = x.shape();
  shape.erase(shape.begin());
  const Handle flat = reshape(x, {sym::product(x.shape())});
  return reshape(part(flat, position, sym::product(shape)), shape);
}

Handle with_axis(Handle x, int axis) {
  Shape shape = x.shape();
  shape.insert(shape.begin() + axis, 1);
  return reshape(x, shape);
}

// The gates lie in the order input, output, forget, cell.
Handles lstm_step(Expansion& x) {
  const Handle h = x.input(kH);
  const Handle c = x.input(kC);
  const Expr width = h.shape()[1];
  const Handle sums = x.input(kProjected) + call("MatMul", {h, x.input(kRecurrence)});
  const auto gate = [&](std::string_view activation, int position, std::optional<Handle> seen) {
    Handle sum = part(sums, position, width);
    if (seen && x.has(kStepPeepholes))
      sum = sum + (part(x.input(kStepPeepholes), position, width) * *seen);
    if (x.has_attribute("clip")) {
      const double bound = x.attribute<double>("clip");
      sum = call("Clip", {sum, sum.like(-bound), sum.like(bound)});
    }
    return call(activation, {sum});
  };
  const Handle admit = gate("Sigmoid", 0, c);
  const Handle keep = x.flag("input_forget") ? admit.like(1) - admit : gate("Sigmoid", 2, c);
  const Handle next_c = (keep * c) + (admit * gate("Tanh", 3, {}));
  const Handle next_h = gate("Sigmoid", 1, next_c) * call("Tanh", {next_c});
  if (!x.has(kIsLive)) return {next_h, next_c, next_h};
  const auto if_live = [&](Handle then, Handle otherwise) {
    return call("Where", {x.input(kIsLive), then, otherwise});
  };
  return {if_live(next_h, h), if_live(next_c, c), if_live(next_h, h.like(0))};
}

// Runs `step`, whose operands from kProjected up to kRecurrence have one more axis, for time.
Handles scan_steps(graph::Builder& builder, graph::Node step, bool is_reversed) {
  graph::Graph body;
  graph::Node scan{.op = builder.registry().find("Scan"), .outputs = {0, 0, 0}};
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

class Lstm {
 public:
  Lstm(const Expansion& x, int directions) : x_(x), directions_(directions) {
    if (x.rank(kX) != 3 || x.rank(kR) != 3) x.invalid("needs X and R of rank 3");
    const Shape sizes = time_first(x.input(kX)).shape();
    length_ = sizes[0];
    batch_ = sizes[1];
    width_ = x.has_attribute("hidden_size") ? x.integer("hidden_size") : x.shape(kR)[2];
    require_shape(kW, {directions, width_ * 4, sizes[2]});
    require_shape(kR, {directions, width_ * 4, width_});
    require_shape(kB, {directions, width_ * 8});
    require_shape(kLengths, {batch_});
    require_shape(kPeepholes, {directions, width_ * 3});
    for (const int state : {kFirstH, kFirstC}) {
      require_shape(state, x.flag("layout") ? Shape{batch_, directions, width_}
                                            : Shape{directions, batch_, width_});
    }
  }

  /// Y, Y_h and Y_c.
  Handles results(bool is_first_reversed) const {
    std::array<Handles, 3> parts;
    for (int direction = 0; direction < directions_; ++direction) {
      const Handles ends = run(direction, is_first_reversed || direction == 1);
      parts[0].push_back(with_axis(ends[2], 1));
      parts[1].push_back(with_axis(ends[0], 0));
      parts[2].push_back(with_axis(ends[1], 0));
    }
    const Handle all = call("Concat", parts[0], {{"axis", 1}});
    return {x_.flag("layout") ? transpose(all, {2, 0, 1, 3}) : all,
            time_first(call("Concat", parts[1], {{"axis", 0}})),
            time_first(call("Concat", parts[2], {{"axis", 0}}))};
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

  Handle time_first(Handle value) const {
    return x_.flag("layout") ? transpose(value, {1, 0, 2}) : value;
  }

  Handle first_state(int operand, int direction) const {
    if (!x_.has(operand)) return expand(x_.input(kX).like(0), {batch_, width_});
    return entry(time_first(x_.input(operand)), direction);
  }

  Handle projected(int direction) const {
    const Handle weights = transpose(entry(x_.input(kW), direction), {1, 0});
    const Handle product = call("MatMul", {time_first(x_.input(kX)), weights});
    if (!x_.has(kB)) return product;
    const Handle biases = entry(x_.input(kB), direction);
    return product + (part(biases, 0, width_ * 4) + part(biases, 1, width_ * 4));
  }

  Handle is_live() const {
    const Handle times = iota(x_.builder(), length_);
    const Handle lengths = cast(x_.input(kLengths), DType::kInt64);
    return call("Less", {reshape(times, {length_, 1, 1}), reshape(lengths, {batch_, 1})});
  }

  // The last h, the last c, and every h.
  Handles run(int direction, bool is_reversed) const {
    // A model that streams takes one step a call. That needs no loop, and so fuses with the rest.
    const bool is_one_step = x_.env().facts().proves(sym::equal(length_, 1));
    const auto timed = [&](Handle sequence) { return is_one_step ? entry(sequence, 0) : sequence; };
    graph::Node step{
        .op = x_.builder().registry().find(kStep),
        .inputs = {first_state(kFirstH, direction).id, first_state(kFirstC, direction).id,
                   timed(projected(direction)).id,
                   x_.has(kLengths) ? timed(is_live()).id : graph::kAbsent,
                   transpose(entry(x_.input(kR), direction), {1, 0}).id,
                   x_.has(kPeepholes) ? entry(x_.input(kPeepholes), direction).id : graph::kAbsent},
        .outputs = {0, 0, 0},
        .attributes = {{"input_forget", x_.integer("input_forget")}},
        .origin = x_.node().origin};
    if (x_.has_attribute("clip")) step.attributes["clip"] = x_.attribute<double>("clip");
    if (!is_one_step) return scan_steps(x_.builder(), std::move(step), is_reversed);
    const Handles ends = x_.builder().call(std::move(step));
    return {ends[0], ends[1], with_axis(ends[2], 0)};
  }

  const Expansion& x_;
  int directions_;
  Expr length_;
  Expr batch_;
  Expr width_;
};

Handles lstm(Expansion& x) {
  const auto& direction = x.attribute<std::string>("direction");
  if (direction != "forward" && direction != "reverse" && direction != "bidirectional") {
    x.invalid("has the unknown direction '" + direction + "'");
  }
  return Lstm(x, direction == "bidirectional" ? 2 : 1).results(direction == "reverse");
}

}  // namespace

void add_recurrent(Registry& registry) {
  registry.add(OpDef(std::string(kStep), "One step of an LSTM, for the rows that have not ended.")
                   .input("h")
                   .input("c")
                   .input("projected")
                   .optional_input("is_live", kBoolType)
                   .optional_input("recurrence")
                   .optional_input("peepholes")
                   .output("next_h")
                   .output("next_c")
                   .output("y")
                   .optional_attribute<double>("clip")
                   .attribute("input_forget", 0)
                   .decompose_all(lstm_step));
  // The usual activations take no alpha or beta.
  registry.add(OpDef("LSTM", "A long short-term memory layer, with the usual activations.")
                   .input("X")
                   .input("W")
                   .input("R")
                   .optional_input("B")
                   .optional_input("sequence_lens", kIndexTypes)
                   .optional_input("initial_h")
                   .optional_input("initial_c")
                   .optional_input("P")
                   .output("Y", Arity::kOptional)
                   .output("Y_h", Arity::kOptional)
                   .output("Y_c", Arity::kOptional)
                   .dtypes(kFloatTypes)
                   .optional_attribute<Reals>("activation_alpha")
                   .optional_attribute<Reals>("activation_beta")
                   .optional_attribute<double>("clip")
                   .attribute("direction", "forward")
                   .optional_attribute<int64_t>("hidden_size")
                   .attribute("input_forget", 0)
                   .attribute("layout", 0)
                   .decompose_all(lstm));
}

}  // namespace frit::ops
