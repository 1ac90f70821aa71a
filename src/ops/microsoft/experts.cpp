// MoE and QMoE: each token passes through a few of many feed-forward layers, the experts. QMoE's
// weights have 2, 4 or 8 bits, and are decoded as the products read them.
#include <fmt/core.h>

#include <array>

#include "base/text.h"
#include "ops/linalg/grouped_products.h"
#include "ops/microsoft/expert_routing.h"
#include "ops/microsoft/packed_weights.h"
#include "ops/quantized/quantization.h"

namespace frit::ops {
namespace {

constexpr int kExpertInput = 0;
constexpr int kRouterScores = 1;
constexpr int kRouterWeights = 14;
// QMoE's operands from here on belong to weights of 4-bit and 8-bit floats.
constexpr int kFirstFloatScale = 15;

// The operands of one of the layers fc1, fc2 and fc3. Only QMoE has the last three members.
struct ExpertLayer {
  int weights = 0;
  int bias = 0;
  int scales = 0;
  int zero_points = 0;
  std::string_view bits;

  bool is_quantized() const { return !bits.empty(); }
};
using ExpertLayers = std::array<ExpertLayer, 3>;
constexpr ExpertLayers kFloatLayers{
    {{.weights = 2, .bias = 3}, {.weights = 4, .bias = 5}, {.weights = 6, .bias = 7}}};
constexpr ExpertLayers kQuantizedLayers{{
    {.weights = 2, .bias = 4, .scales = 3, .zero_points = 11, .bits = "fc1_expert_weight_bits"},
    {.weights = 5, .bias = 7, .scales = 6, .zero_points = 12, .bits = "fc2_expert_weight_bits"},
    {.weights = 8, .bias = 10, .scales = 9, .zero_points = 13, .bits = "fc3_expert_weight_bits"},
}};

[[noreturn]] void refuse_prepacked(const graph::Call& call) {
  call.unsupported(
      "has weights that are packed for ONNX Runtime's CUDA kernel (a model that is "
      "built for the CPU serves on a GPU too)");
}

// The values of swiglu_fusion.
enum GateLayout : uint8_t { kGateApart, kGateInterleaved, kGateFirst };

bool has_activation(const graph::Call& call, std::string_view name) {
  return call.attribute<std::string>("activation_type") == name;
}

// Whether fc1 gives both the gate and what the gate multiplies.
bool has_fused_gate(const graph::Call& call) {
  return (has_activation(call, "swiglu") || has_activation(call, "geglu")) &&
         call.integer("swiglu_fusion") != kGateApart;
}

int64_t bits_of_layer(const graph::Call& call, const ExpertLayer& layer) {
  return call.integer(call.has_attribute(layer.bits) ? layer.bits : "expert_weight_bits");
}

void check_experts(const graph::Call& call, const ExpertLayers& layers) {
  check_choice(call, "activation_type",
               {"relu", "gelu", "silu", "swiglu", "identity", "relu2", "geglu"});
  const int64_t count = call.integer("k");
  if (count < 1 || count > sym::kMaxSize) call.invalid(fmt::format("has {} for its k", count));
  if (call.integer("swiglu_fusion") < kGateApart || call.integer("swiglu_fusion") > kGateFirst) {
    call.invalid("needs a swiglu_fusion of 0, 1 or 2");
  }
  const bool has_third = call.has(layers[2].weights);
  if (has_fused_gate(call) && has_third) call.invalid("has both a swiglu_fusion and an fc3");
  if (!has_fused_gate(call) && has_activation(call, "geglu"))
    call.invalid("needs a swiglu_fusion for geglu");
  if (!has_fused_gate(call) && has_activation(call, "swiglu") && !has_third)
    call.invalid("needs a swiglu_fusion or an fc3 for swiglu");
  if (call.has(layers[2].bias) && !has_third) call.invalid("has a bias for an fc3 that it lacks");
  if (call.flag("swiglu_limit_after_activation") && !has_activation(call, "swiglu")) {
    call.invalid("has swiglu_limit_after_activation without swiglu");
  }
  if (call.flag("use_sparse_mixer") &&
      (count != 2 || call.flag("normalize_routing_weights") || call.has(kRouterWeights))) {
    call.unsupported("has use_sparse_mixer with a k other than 2, or with other routing weights");
  }
}

void check_quantized_experts(const graph::Call& call) {
  const auto& kind = call.attribute<std::string>("quant_type");
  if (kind != "int") call.unsupported(fmt::format("has the quant_type '{}'", printable(kind)));
  for (int operand = kFirstFloatScale; operand < call.operand_count(); ++operand) {
    if (call.has(operand)) call.unsupported("has the input " + input_name(call, operand));
  }
  if (call.integer("weights_prepacked") > 0) refuse_prepacked(call);
  for (const ExpertLayer& layer : kQuantizedLayers) {
    const int64_t bits = bits_of_layer(call, layer);
    if (bits != 2 && bits != 4 && bits != kBitsInByte) {
      call.unsupported(fmt::format("has weights of {} bits", bits));
    }
  }
  if (call.has_attribute("block_size") && call.flag("block_size")) check_packed_block_size(call);
  check_experts(call, kQuantizedLayers);
}

// Packed zero points get a byte each, so that the zero point of a block is a strided load. The
// last axis of `shape` is the packed one.
Handle expert_zero_points(const Expansion& x, int operand, const Shape& shape, int64_t bits) {
  if (bits == kBitsInByte) return shaped_input(x, operand, shape);
  const int64_t fields = kBitsInByte / bits;
  Shape packed = shape;
  packed.back() = sym::ceil_div(shape.back(), fields);
  const Handle values = unpack_fields(shaped_input(x, operand, packed), bits);
  packed.back() = packed.back() * fields;
  const Handle each = slice(reshape(values, packed), count_of(shape) - 1, 0, shape.back());
  return call("frit.Precompute", {cast(each, DType::kUInt8)});
}

// Without a block_size, or with scales of rank 2, each row is one block.
Handle quantized_expert_products(const Expansion& x, const ExpertLayer& layer, Handle rows,
                                 Handle experts, const Shape& matrices) {
  const int64_t bits = bits_of_layer(x, layer);
  const int64_t fields = kBitsInByte / bits;
  const Expr depth = rows.shape()[2];
  const bool has_blocks = needed_input(x, layer.scales).rank() == 3 &&
                          x.has_attribute("block_size") && x.flag("block_size");
  const int64_t unit = has_blocks ? x.integer("block_size") : fields;
  x.env().require(sym::equal(sym::mod(depth, unit), 0), "weights that fill whole blocks and bytes");
  const Expr blocks = has_blocks ? sym::floor_div(depth, unit) : Expr(1);
  const Expr bytes = has_blocks ? Expr(unit / fields) : sym::floor_div(depth, fields);

  Shape parameters = matrices;
  if (x.rank(layer.scales) == 3) parameters.push_back(blocks);
  const auto for_each_block = [&](Handle parameter) {
    return reshape(cast(parameter, DType::kFloat32), {matrices[0], matrices[1], blocks, 1, 1});
  };
  const Handle scales = for_each_block(shaped_input(x, layer.scales, parameters));
  const Handle zero_points =
      x.has(layer.zero_points)
          ? for_each_block(expert_zero_points(x, layer.zero_points, parameters, bits))
          : scales.like(1 << (bits - 1));
  const Handle packed = shaped_input(x, layer.weights, {matrices[0], matrices[1], blocks * bytes});
  const Handle values =
      unpack_fields(reshape(packed, {matrices[0], matrices[1], blocks, bytes}), bits);
  const Handle weights = (cast(values, DType::kFloat32) - zero_points) * scales;
  return grouped_products(in_blocks_of_fields(rows, blocks, bytes, fields),
                          transpose(weights, {0, 1, 2, 4, 3}), experts);
}

// The schema once declared each matrix with its two sizes swapped, and with the same elements in
// the same order.
bool has_swapped_sizes(const Expansion& x, const ExpertLayer& layer, const Expr& depth) {
  const Shape shape = ranked_input(x, layer.weights, 3).shape();
  const int64_t fields = layer.is_quantized() ? kBitsInByte / bits_of_layer(x, layer) : 1;
  return x.env().facts().proves(sym::equal(shape[1], depth)) &&
         x.env().facts().proves(sym::not_equal(shape[2] * fields, depth));
}

Handle expert_matrices(const Expansion& x, const ExpertLayer& layer, const Shape& shape) {
  if (!has_swapped_sizes(x, layer, shape[2])) return shaped_input(x, layer.weights, shape);
  return reshape(shaped_input(x, layer.weights, {shape[0], shape[2], shape[1]}), shape);
}

// Takes `rows` [tokens, k or 1, depth] through a layer of each chosen expert.
Handle through_layer(const Expansion& x, const ExpertLayer& layer, Handle rows, Handle experts,
                     const Expr& width) {
  // GenAI's builder gives that shape to the weights that it packs for CUDA, and says nothing else.
  if (layer.is_quantized() && has_swapped_sizes(x, layer, rows.shape()[2])) refuse_prepacked(x);
  const Shape matrices{x.shape(kRouterScores)[1], width};
  const Handle products =
      layer.is_quantized()
          ? quantized_expert_products(x, layer, rows, experts, matrices)
          : grouped_products(rows, expert_matrices(x, layer, {matrices[0], width, rows.shape()[2]}),
                             experts);
  if (!x.has(layer.bias)) return products;
  return products + widen(call("Gather", {shaped_input(x, layer.bias, matrices), experts}));
}

Handle swiglu(const Expansion& x, Handle gate, Handle linear) {
  const auto number = [&](std::string_view name) { return gate.like(x.attribute<double>(name)); };
  const auto capped = [&](Handle value) {
    return x.has_attribute("swiglu_limit") ? call("Min", {value, number("swiglu_limit")}) : value;
  };
  const auto swish = [&](Handle value) {
    return value * call("Sigmoid", {value * number("activation_alpha")});
  };
  if (x.has_attribute("swiglu_limit")) {
    linear = call("Max", {capped(linear), gate.like(-x.attribute<double>("swiglu_limit"))});
  }
  gate = x.flag("swiglu_limit_after_activation") ? capped(swish(gate)) : swish(capped(gate));
  return gate * (linear + number("activation_beta"));
}

// The activation of `gate`, times `linear` if there is one. ONNX Runtime's gelu is the one of tanh.
Handle activate_experts(const Expansion& x, Handle gate, std::optional<Handle> linear) {
  if (has_activation(x, "swiglu")) return swiglu(x, gate, linear.value());
  if (has_activation(x, "gelu") || has_activation(x, "geglu")) {
    gate = call("Gelu", {gate}, {{"approximate", "tanh"}});
  } else if (has_activation(x, "silu")) {
    gate = gate * call("Sigmoid", {gate});
  } else if (!has_activation(x, "identity")) {
    gate = call("Relu", {gate});
    if (has_activation(x, "relu2")) gate = gate * gate;
  }
  return linear ? gate * *linear : gate;
}

// What the experts give their last layers, as [tokens, k, inner size].
Handle inside_experts(const Expansion& x, const ExpertLayers& layers, Handle rows, Handle experts) {
  const bool is_swapped = has_swapped_sizes(x, layers[0], rows.shape()[2]);
  const Expr width = x.shape(layers[0].weights)[is_swapped ? 2 : 1];
  const Handle first = through_layer(x, layers[0], rows, experts, width);
  if (x.has(layers[2].weights)) {
    return activate_experts(x, first, through_layer(x, layers[2], rows, experts, width));
  }
  if (!has_fused_gate(x)) return activate_experts(x, first, std::nullopt);

  x.env().require(sym::equal(sym::mod(width, 2), 0), "an even number of rows in a fused fc1");
  Shape halves = first.shape();
  halves[2] = sym::floor_div(width, 2);
  const int axis = x.integer("swiglu_fusion") == kGateInterleaved ? 3 : 2;
  halves.insert(halves.begin() + axis, 2);
  const auto half = [&](int which) {
    return without_axis(slice(reshape(first, halves), axis, which, 1), axis);
  };
  const Handle gate = half(0);
  return activate_experts(x, gate, half(1));
}

// Without router_weights, ONNX Runtime's QMoE normalises on a CPU whatever its attribute says.
Handle expert_shares(const Expansion& x, const Routing& routing, bool is_quantized) {
  if (x.flag("use_sparse_mixer")) return routing.shares(Shares::kSparseMixer);
  const bool normalizes = x.flag("normalize_routing_weights");
  if (!x.has(kRouterWeights)) {
    return routing.shares(normalizes || is_quantized ? Shares::kSoftmaxOfChosen
                                                     : Shares::kSoftmaxOfAll);
  }
  const Handle given =
      widen(routing.chosen(shaped_input(x, kRouterWeights, x.shape(kRouterScores))));
  if (!normalizes) return given;
  const Handle total = reduce(given, "sum", {1});
  return where(call("Equal", {total, total.like(0)}), total.like(0), given / total);
}

Handle mix_experts(const Expansion& x, const ExpertLayers& layers) {
  const Shape shape = x.shape(kExpertInput);
  if (shape.size() != 2 && shape.size() != 3) x.invalid("needs an input of rank 2 or 3");
  const Expr tokens = sym::product(std::span(shape).first(shape.size() - 1));
  const Expr expert_count = ranked_input(x, kRouterScores, 2).shape()[1];
  x.env().require(sym::at_least(expert_count, x.integer("k")), "at least k experts");
  const Routing routing(shaped_input(x, kRouterScores, {tokens, expert_count}), x.integer("k"));

  const Handle rows = reshape(widen(x.input(kExpertInput)), {tokens, 1, shape.back()});
  const Handle inner = inside_experts(x, layers, rows, routing.experts());
  const Handle results = through_layer(x, layers[1], inner, routing.experts(), shape.back());
  const Handle shares = with_axis(expert_shares(x, routing, layers[0].is_quantized()), 2);
  return cast(reshape(reduce(results * shares, "sum", {1}), shape), x.dtype(kExpertInput));
}

OpDef experts_definition(std::string name, std::string summary) {
  return OpDef(std::move(name), std::move(summary))
      .input("input")
      .input("router_probs")
      .output("output")
      .dtypes(kScaleTypes)
      .attribute("k", 1)
      .attribute("activation_type", "relu")
      .attribute("activation_alpha", 1.0)
      .attribute("activation_beta", 0.0)
      .attribute("normalize_routing_weights", 0)
      .attribute("use_sparse_mixer", 0)
      .attribute("swiglu_fusion", 0)
      .optional_attribute<double>("swiglu_limit")
      .attribute("swiglu_limit_after_activation", 0);
}

OpDef float_experts() {
  return experts_definition("com.microsoft.MoE",
                            "Mixes the results of each token's k best experts.")
      .input("fc1_experts_weights")
      .as_factor()
      .optional_input("fc1_experts_bias")
      .optional_input("fc2_experts_weights")
      .as_factor()
      .optional_input("fc2_experts_bias")
      .optional_input("fc3_experts_weights")
      .as_factor()
      .optional_input("fc3_experts_bias")
      .check([](const graph::Call& call) { check_experts(call, kFloatLayers); })
      .decompose([](Expansion& x) { return mix_experts(x, kFloatLayers); });
}

// An accuracy_level only allows less accuracy, so the activations stay floats at every level.
OpDef quantized_experts() {
  constexpr DTypeSet kBytes{DType::kUInt8};
  return experts_definition("com.microsoft.QMoE", "MoE with weights of 2, 4 or 8 bits.")
      .input("fc1_experts_weights", kBytes)
      .optional_input("fc1_scales", kScaleTypes)
      .optional_input("fc1_experts_bias")
      .optional_input("fc2_experts_weights", kBytes)
      .optional_input("fc2_scales", kScaleTypes)
      .optional_input("fc2_experts_bias")
      .optional_input("fc3_experts_weights", kBytes)
      .optional_input("fc3_scales", kScaleTypes)
      .optional_input("fc3_experts_bias")
      .optional_input("fc1_zero_points", kBytes)
      .optional_input("fc2_zero_points", kBytes)
      .optional_input("fc3_zero_points", kBytes)
      .optional_input("router_weights")
      .optional_input("fc1_global_scale", kFloat32Type)
      .optional_input("fc2_global_scale", kFloat32Type)
      .optional_input("fc1_act_scale", kFloat32Type)
      .optional_input("fc2_act_scale", kFloat32Type)
      .optional_input("fc1_act_block_scale", kScaleTypes)
      .optional_input("fc2_act_block_scale", kScaleTypes)
      .attribute("expert_weight_bits", 4)
      .optional_attribute<int64_t>("fc1_expert_weight_bits")
      .optional_attribute<int64_t>("fc2_expert_weight_bits")
      .optional_attribute<int64_t>("fc3_expert_weight_bits")
      .optional_attribute<int64_t>("block_size")
      .attribute("quant_type", "int")
      .attribute("weights_prepacked", -1)
      .attribute("accuracy_level", 0)
      .check(check_quantized_experts)
      .decompose([](Expansion& x) { return mix_experts(x, kQuantizedLayers); });
}

}  // namespace

void add_microsoft_experts(Registry& registry) {
  registry.add(float_experts());
  registry.add(quantized_experts());
}

}  // namespace frit::ops
