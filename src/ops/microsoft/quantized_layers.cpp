// Whole layers whose weights ONNX Runtime's quantiser has stored in 8 bits.
#include "ops/quantized/quantization.h"
#include "ops/recurrent/recurrence.h"

namespace frit::ops {
namespace {

OpDef dynamic_quantize_lstm() {
  return OpDef("com.microsoft.DynamicQuantizeLSTM", "LSTM with quantised, transposed weights.")
      .input("X")
      .input("W", kByteTypes)
      .input("R", kByteTypes)
      .optional_input("B")
      .optional_input("sequence_lens", kInt32Type)
      .optional_input("initial_h")
      .optional_input("initial_c")
      .optional_input("P")
      .optional_input("W_scale")
      .optional_input("W_zero_point", kByteTypes)
      .optional_input("R_scale")
      .optional_input("R_zero_point", kByteTypes)
      .output("Y", Arity::kOptional)
      .output("Y_h", Arity::kOptional)
      .output("Y_c", Arity::kOptional)
      .dtypes(kFloat32Type)
      .optional_attribute<Reals>("activation_alpha")
      .optional_attribute<Reals>("activation_beta")
      .optional_attribute<Texts>("activations")
      .optional_attribute<double>("clip")
      .attribute("direction", "forward")
      .optional_attribute<int64_t>("hidden_size")
      .attribute("input_forget", 0)
      .check(check_layer)
      .decompose_all(run_lstm);
}

Handles quantized_attention(Expansion& x) {
  enum Operand : uint8_t {
    kInput,
    kWeight,
    kBias,
    kInputScale,
    kWeightScale,
    kMask,
    kInputZero,
    kWeightZero,
    kPast
  };
  const auto decoded = [&](int operand, int scale, int zero_point) {
    const Handle zero = zero_point_input(x, zero_point, x.dtype(operand));
    return call("DequantizeLinear", {x.input(operand), widen(x.input(scale)), zero},
                {{"axis", int64_t{-1}}});
  };
  Handles operands{decoded(kInput, kInputScale, kInputZero),
                   decoded(kWeight, kWeightScale, kWeightZero), widen(x.input(kBias)),
                   x.has(kMask) ? x.input(kMask) : Handle{},
                   x.has(kPast) ? widen(x.input(kPast)) : Handle{}};
  Handles results = call_all("com.microsoft.Attention", operands, x.node().attributes, 2);
  return map_to_vector(results, [&](Handle result) { return cast(result, x.dtype(kBias)); });
}

OpDef quantized_attention_op() {
  return OpDef("com.microsoft.QAttention",
               "com.microsoft.Attention of a quantised input and weight.")
      .input("input", kByteTypes)
      .input("weight", kByteTypes)
      .input("bias")
      .input("input_scale")
      .input("weight_scale")
      .optional_input("mask_index", kInt32Type)
      .optional_input("input_zero_point", kByteTypes)
      .optional_input("weight_zero_point", kByteTypes)
      .optional_input("past")
      .output("output")
      .output("present", Arity::kOptional)
      .dtypes({DType::kFloat16, DType::kFloat32})
      .required_attribute<int64_t>("num_heads")
      .attribute("unidirectional", 0)
      .optional_attribute<double>("mask_filter_value")
      .optional_attribute<double>("scale")
      .attribute("do_rotary", 0)
      .attribute("past_present_share_buffer", 0)
      .decompose_all(quantized_attention);
}

// The tables that QEmbedLayerNormalization quantises, in the order of its inputs. The mask follows
// them, then a scale for each, and then a zero point for each.
constexpr int kFirstTable = 2;
constexpr int kTables = 5;
constexpr int kTableMask = kFirstTable + kTables;

Handles quantized_embedding(Expansion& x) {
  Handles operands = x.inputs();
  operands.resize(kTableMask + 1);
  for (int i = 0; i < kTables; ++i) {
    if (!x.has(kFirstTable + i)) continue;
    const int scale = kTableMask + 1 + i;
    for (const int operand : {scale, scale + kTables}) needed_input(x, operand);
    operands[kFirstTable + i] = dequantize(
        x.input(kFirstTable + i), {scalar_input(x, scale), scalar_input(x, scale + kTables)});
  }
  return call_all("com.microsoft.EmbedLayerNormalization", operands, x.node().attributes, 2);
}

OpDef quantized_embedding_op() {
  OpDef definition("com.microsoft.QEmbedLayerNormalization",
                   "EmbedLayerNormalization with quantised tables.");
  const std::array<std::string, kTables> tables{"word_embedding", "position_embedding",
                                                "segment_embedding", "gamma", "beta"};
  definition.input("input_ids", kInt32Type).optional_input("segment_ids", kInt32Type);
  for (const std::string& name : tables) {
    definition.optional_input(name == "segment_embedding" ? name : name + "_quant");
  }
  definition.optional_input("mask", kInt32Type);
  for (const std::string& name : tables) definition.optional_input(name + "_scale", kFloat32Type);
  for (const std::string& name : tables) definition.optional_input(name + "_zero_point");
  return definition.output("layernorm_out")
      .output("mask_index_out", Arity::kOptional)
      .dtypes(kByteTypes)
      .attribute("epsilon", 1e-12)
      .decompose_all(quantized_embedding);
}

}  // namespace

void add_microsoft_quantized_layers(Registry& registry) {
  registry.add(dynamic_quantize_lstm());
  registry.add(quantized_attention_op());
  registry.add(quantized_embedding_op());
}

}  // namespace frit::ops
