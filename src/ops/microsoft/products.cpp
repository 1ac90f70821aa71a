// Products and convolutions into which ONNX Runtime has merged neighbouring operators.
#include <algorithm>
#include <array>
#include <functional>

#include "ops/conv/window.h"

namespace frit::ops {
namespace {

constexpr auto kActivations = std::to_array<std::string_view>(
    {"Celu", "Elu", "HardSigmoid", "HardSwish", "LeakyRelu", "Relu", "Selu", "Sigmoid", "Softplus",
     "Softsign", "Tanh", "ThresholdedRelu"});
constexpr std::string_view kPrefix = "activation_";

// transBatch moves the first axis to just before the last, and then trans swaps the last two.
Handle arranged(const Expansion& x, int operand, const std::string& letter) {
  const int rank = x.rank(operand);
  Integers order = axis_range(0, rank);
  if (x.flag("transBatch" + letter)) {
    if (rank < 3 || x.rank(0) != x.rank(1)) {
      x.invalid("needs inputs of one rank, 3 or more, for its transBatch" + letter);
    }
    std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
  }
  if (x.flag("trans" + letter) && rank > 1) std::swap(order[rank - 2], order[rank - 1]);
  return transpose(x.input(operand), order);
}

Handle fused_matmul(Expansion& x) {
  const Handle product = call("MatMul", {arranged(x, 0, "A"), arranged(x, 1, "B")});
  const double alpha = x.attribute<double>("alpha");
  if (alpha == 1) return product;
  const Handle wide = widen(product);
  return cast(wide * wide.like(alpha), product.dtype());
}

// The call's attributes that are not about the activation.
Attributes plain_attributes(const Expansion& x) {
  Attributes attributes = x.node().attributes;
  std::erase_if(attributes, [](const auto& each) { return each.first.starts_with("activation"); });
  return attributes;
}

// alpha * op(beta * input).
Handle scaled(const Expansion& x, std::string_view op, Handle input, const Attributes& parameters) {
  if (!parameters.contains("alpha") || !parameters.contains("beta")) {
    x.invalid("needs an alpha and a beta for its activation");
  }
  const Handle wide = widen(input);
  const auto factor = [&](const char* name) {
    return wide.like(std::get<double>(parameters.at(name)));
  };
  return cast(factor("alpha") * call(op, {factor("beta") * wide}), input.dtype());
}

Handle activate(const Expansion& x, Handle input, Attributes parameters) {
  const auto& activation = x.attribute<std::string>("activation");
  if (activation.empty()) return input;
  if (activation == "ScaledTanh") return scaled(x, "Tanh", input, parameters);
  if (activation == "ParametricSoftplus") return scaled(x, "Softplus", input, parameters);
  if (!contains(kActivations, activation)) x.unsupported("has the activation '" + activation + "'");
  // ONNX Runtime ignores the parameters that an activation does not take.
  const auto taken = map_to_vector(x.builder().registry().find(activation)->attributes(),
                                   std::mem_fn(&graph::AttributeDef::name));
  std::erase_if(parameters, [&](const auto& each) { return !contains(taken, each.first); });
  return call(activation, {input}, std::move(parameters));
}

Handle fused_gemm(Expansion& x) {
  Attributes parameters;
  for (const auto& [name, value] : x.node().attributes) {
    if (name.starts_with(kPrefix)) parameters[name.substr(kPrefix.size())] = value;
  }
  return activate(x, call("Gemm", x.inputs(), plain_attributes(x)), parameters);
}

Handle fused_conv(Expansion& x) {
  Handle result =
      call("Conv", {x.input(0), x.input(1), x.has(2) ? x.input(2) : Handle{}}, plain_attributes(x));
  if (x.has(3)) {
    require_fits(x, x.shape(3), result.shape());
    result = result + x.input(3);
  }
  const Reals numbers =
      x.has_attribute("activation_params") ? x.attribute<Reals>("activation_params") : Reals();
  if (x.attribute<std::string>("activation") == "Clip") {
    if (numbers.size() != 2) x.invalid("needs two activation_params for Clip");
    return call("Clip", {result, result.like(numbers[0]), result.like(numbers[1])});
  }
  if (numbers.size() > 2) x.invalid("has too many activation_params");
  Attributes parameters;
  for (int i = 0; i < count_of(numbers); ++i) parameters[i == 0 ? "alpha" : "beta"] = numbers[i];
  return activate(x, result, parameters);
}

}  // namespace

void add_microsoft_products(Registry& registry) {
  registry.add(OpDef("com.microsoft.FusedMatMul", "alpha * A B, where A and B may be transposed.")
                   .input("A")
                   .as_factor()
                   .input("B")
                   .as_factor()
                   .output("Y")
                   .dtypes(kFloatTypes)
                   .attribute("alpha", 1.0)
                   .attribute("transA", 0)
                   .attribute("transB", 0)
                   .attribute("transBatchA", 0)
                   .attribute("transBatchB", 0)
                   .decompose(fused_matmul));
  registry.add(OpDef("com.microsoft.FusedGemm", "Gemm, and then an activation.")
                   .input("A")
                   .as_factor()
                   .input("B")
                   .as_factor()
                   .optional_input("C")
                   .output("Y")
                   .dtypes(kFloatTypes)
                   .attribute("alpha", 1.0)
                   .attribute("beta", 1.0)
                   .attribute("transA", 0)
                   .attribute("transB", 0)
                   .attribute("activation", "")
                   .optional_attribute<double>("activation_alpha")
                   .optional_attribute<double>("activation_beta")
                   .optional_attribute<double>("activation_gamma")
                   .decompose(fused_gemm));
  registry.add(with_window_attributes(
                   OpDef("com.microsoft.FusedConv", "Conv, plus Z, and then an activation."))
                   .input("X")
                   .input("W")
                   .as_factor()
                   .optional_input("B")
                   .optional_input("Z")
                   .output("Y")
                   .dtypes(kFloatTypes)
                   .attribute("group", 1)
                   .attribute("activation", "")
                   .optional_attribute<Reals>("activation_params")
                   .decompose(fused_conv));
}

}  // namespace frit::ops
