// ONNX Runtime's quantised versions of float operators. Each version dequantises its operands,
// calls the float operator and quantises the result, and fusion leaves no float tensor in between.

#include <algorithm>

#include "ops/microsoft/channels_last.h"
#include "ops/quantized/quantization.h"

namespace frit::ops {
namespace {

using Operands = std::vector<Handle>;
using FloatFunction = std::function<Handle(const Expansion&, const Operands&)>;

// A tensor, its scale and its zero point.
constexpr int kTriple = 3;

Handle dequantized_input(const Expansion& x, int operand) {
  return dequantize(x.input(operand), per_tensor(x, operand + 1, x.dtype(operand)));
}

Handle requantized(Handle result, const Quantization& quantization) {
  return call("frit.Requantize", {result, quantization.scale, quantization.zero_point});
}

// Every input after an optional input has to be declared optional too, but only zero points may be
// left out.
void check_only_zero_points_are_missing(const graph::Call& call) {
  const std::vector<graph::OperandDef>& inputs = call.node().op->inputs();
  for (int i = 0; i < count_of(inputs); ++i) {
    if (!call.has(i) && !inputs[i].name.ends_with("_zero_point")) {
      call.invalid("lacks its input " + inputs[i].name);
    }
  }
}

// Defines an operator that takes a tensor, a scale and a zero point for each name but the last. The
// last name is the result's, for which the operator takes only a scale and a zero point.
OpDef qlinear(const std::string& op, const std::vector<std::string>& names,
              const FloatFunction& compute) {
  OpDef definition("com.microsoft.QLinear" + op, op + " of quantised tensors, quantised again.");
  definition.input(names[0]).input(names[0] + "_scale", kFloat32Type);
  definition.optional_input(names[0] + "_zero_point");
  for (const std::string& name : std::span(names).subspan(1)) {
    if (name != names.back()) definition.optional_input(name);
    definition.optional_input(name + "_scale", kFloat32Type).optional_input(name + "_zero_point");
  }
  definition.check(check_only_zero_points_are_missing);
  const int result_scale = (count_of(names) - 1) * kTriple;
  return definition.output(names.back()).dtypes(kByteTypes).decompose([=](Expansion& x) {
    Operands operands;
    for (int i = 0; i < result_scale; i += kTriple) operands.push_back(dequantized_input(x, i));
    const Handle result = compute(x, operands);
    return requantized(result, per_tensor(x, result_scale, x.dtype(0)));
  });
}

OpDef qlinear_elementwise(const std::string& op, const std::vector<std::string>& names) {
  return qlinear(op, names, [op](const Expansion& x, const Operands& operands) {
    return call(op, operands, x.node().attributes);
  });
}

OpDef qlinear_pool(const std::string& op) {
  const auto pool = [op](const Expansion& x, const Operands& operands) {
    return with_channels_first(x, operands[0], x.flag("channels_last"), [&](Handle image) {
      return call(op, {image}, attributes_without(x, "channels_last"));
    });
  };
  return qlinear(op, {"X", "Y"}, pool).attribute("channels_last", 0);
}

// Before opset 13, Softmax took all the axes from `axis` on together.
Handle softmax(const Expansion& x, const Operands& operands) {
  return call(x.integer("opset") < 13 ? "frit.TrailingSoftmax" : "Softmax", operands,
              attributes_without(x, "opset"));
}

Handle qlinear_concat(Expansion& x) {
  constexpr int kFirst = 2;
  if ((x.operand_count() - kFirst) % kTriple != 0) {
    x.invalid("needs a scale and a zero point after each tensor");
  }
  Operands parts;
  for (int i = kFirst; i < x.operand_count(); i += kTriple) {
    if (!kByteTypes.contains(x.dtype(i)) || x.dtype(i + 1) != DType::kFloat32) {
      x.invalid("needs 8-bit tensors, each followed by a float32 scale");
    }
    parts.push_back(requantized(dequantized_input(x, i), per_tensor(x, 0, x.dtype(1))));
  }
  return call("Concat", parts, x.node().attributes);
}

OpDef qlinear_where() {
  OpDef definition("com.microsoft.QLinearWhere", "Where of quantised tensors, quantised again.");
  definition.input("condition", DTypeSet{DType::kBool});
  definition.input("X").input("x_scale", kFloat32Type).input("x_zero_point");
  definition.input("Y").input("y_scale", kFloat32Type).input("y_zero_point");
  definition.input("z_scale", kFloat32Type).input("z_zero_point");
  return definition.output("Z").dtypes(kByteTypes).decompose([](Expansion& x) {
    const Handle then = dequantized_input(x, 1);
    const Handle chosen = where(x.input(0), then, dequantized_input(x, 1 + kTriple));
    return requantized(chosen, per_tensor(x, 1 + (2 * kTriple), x.dtype(1)));
  });
}

OpDef conversion(const std::string& op, const std::string& prefix, DTypeSet values,
                 std::optional<DTypeSet> zero_points) {
  return OpDef("com.microsoft." + op, "The same as the standard " + op + ".")
      .input("x")
      .input(prefix + "_scale", kScaleTypes)
      .optional_input(prefix + "_zero_point", zero_points)
      .output("y")
      .dtypes(values)
      .attribute("axis", 1)
      .decompose([op](Expansion& x) { return call(op, x.inputs(), x.node().attributes); });
}

}  // namespace

void add_microsoft_quantized(Registry& registry) {
  registry.add(conversion("QuantizeLinear", "y", kScaleTypes, kGridTypes));
  registry.add(conversion("DequantizeLinear", "x", kGridTypes | kInt32Type, std::nullopt)
                   .trait(Trait::kWidens));
  registry.add(qlinear_elementwise("Add", {"A", "B", "C"}));
  registry.add(qlinear_elementwise("Mul", {"A", "B", "C"}));
  registry.add(qlinear_elementwise("Sigmoid", {"X", "Y"}));
  registry.add(qlinear_elementwise("LeakyRelu", {"X", "Y"}).attribute("alpha", 0.01));
  registry.add(qlinear_where());
  registry.add(qlinear_pool("GlobalAveragePool"));
  registry.add(qlinear_pool("AveragePool")
                   .required_attribute<Integers>("kernel_shape")
                   .optional_attribute<Integers>("strides")
                   .optional_attribute<Integers>("pads")
                   .attribute("auto_pad", "NOTSET")
                   .attribute("ceil_mode", 0)
                   .attribute("count_include_pad", 0));
  registry.add(qlinear("Softmax", {"X", "Y"}, softmax)
                   .attribute("axis", -1)
                   .required_attribute<int64_t>("opset"));
  registry.add(OpDef("com.microsoft.QLinearConcat",
                     "Concat of quantised tensors, each followed by its scale and its zero point.")
                   .input("Y_scale", kFloat32Type)
                   .input("Y_zero_point")
                   .variadic_input("inputs", Arity::kVariadic, kByteTypes | kFloat32Type)
                   .output("Y")
                   .dtypes(kByteTypes)
                   .required_attribute<int64_t>("axis")
                   .decompose(qlinear_concat));
}

}  // namespace frit::ops
