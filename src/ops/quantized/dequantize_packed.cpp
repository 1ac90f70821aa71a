// DequantizePacked. The blocks are first restated as plain tensors of codes, scales and offsets,
// which are about as small, and which become constants if the blocks are. Decoding those tensors
// takes only strided loads and cheap instructions, so a product can do it in registers.
#include <fmt/core.h>

#include "ops/quantized/packed_formats.h"

namespace frit::ops {
namespace {

enum RestatedOperand : uint8_t { kRestatedCodes, kRestatedScales, kRestatedOffsets };

// Neighbouring codes share a byte, lowest bits first.
loop::Value restated_codes_element(Element& e) {
  const PackedFormat& format = packed_format(e);
  const PackedBlock block(e);
  const Expr first = e.index()[1] * format.codes_per_byte();
  loop::Value byte = format.code(block, first);
  for (int64_t k = 1; k < format.codes_per_byte(); ++k) {
    byte = block.joined(byte, k * format.code_bits, format.code(block, first + k));
  }
  return cast(byte, DType::kUInt8);
}

OpDef restatement(std::string name, std::string summary) {
  return OpDef(std::move(name), std::move(summary))
      .input("blocks")
      .optional_input("grid", DTypeSet{DType::kUInt16})
      .output("Y")
      .dtypes({DType::kUInt8})
      .required_attribute<std::string>("format")
      .trait(Trait::kPrecomputed);
}

OpDef restated_codes() {
  return restatement("frit.PackedCodes", "The codes of each block, in their elements' order.")
      .shape([](Inference& call) {
        const PackedFormat& format = packed_format(call);
        return Type{DType::kUInt8, {call.shape(0)[0], format.block_size / format.codes_per_byte()}};
      })
      .lower(restated_codes_element);
}

OpDef restated_parameters(std::string name, std::string summary,
                          PackedFormat::Reader PackedFormat::* reader) {
  return restatement(std::move(name), std::move(summary))
      .shape([](Inference& call) {
        const PackedFormat& format = packed_format(call);
        return Type{format.scale_dtype, {call.shape(0)[0], format.block_size / format.group_size}};
      })
      .lower([reader](Element& e) {
        return (packed_format(e).*reader)(PackedBlock(e), e.index()[1]);
      });
}

// A product's inner loop cannot gather, so the levels are the bytes of a few literals. Only the
// literal that has the level is shifted by less than its width, and the others give 0.
loop::Value level_of(loop::Value code, std::span<const int8_t> levels) {
  constexpr int kInWord = 4;
  const loop::Value position = code * code.like(8);
  std::optional<loop::Value> found;
  for (int first = 0; first < count_of(levels); first += kInWord) {
    uint32_t word = 0;
    for (int k = first; k < std::min(first + kInWord, count_of(levels)); ++k) {
      word |= uint32_t{static_cast<uint8_t>(levels[k])} << (8 * (k - first));
    }
    if (word == 0) continue;
    const loop::Value shift = first == 0 ? position : position - code.like(8 * first);
    const loop::Value part = code.like(word) >> shift;
    found = found ? *found ^ part : part;
  }
  // Flipping the sign bit and subtracting 128 gives the byte's value as an int8.
  const loop::Value byte = cast(*found & code.like(UINT8_MAX), DType::kInt32);
  const loop::Value sign = byte.like(128);
  return (byte ^ sign) - sign;
}

loop::Value decoded_element(Element& e) {
  const PackedFormat& format = packed_format(e);
  const Expr group = e.index()[0];
  loop::Value code = cast(e.load(kRestatedCodes, {group, e.index()[1]}), DType::kUInt32);
  if (format.codes_per_byte() > 1) {
    const loop::Value shift =
        cast(e.builder().index(e.index()[2] * format.code_bits), DType::kUInt32);
    // The mask shows the target that the shift is in range, which saves a test for each vector.
    code = code >> (shift & shift.like(7));
    code = code & code.like((1 << format.code_bits) - 1);
  }
  loop::Value level =
      format.levels.empty() ? cast(code, DType::kInt32) : level_of(code, format.levels);
  if (format.zero != 0) level = level - level.like(static_cast<double>(format.zero));
  level = cast(level, DType::kFloat32);
  const loop::Value scaled = e.load(kRestatedScales, {group}) * level;
  return e.has(kRestatedOffsets) ? scaled + e.load(kRestatedOffsets, {group}) : scaled;
}

OpDef decode_groups() {
  return OpDef("frit.DecodeGroups", "The numbers that codes stand for, as [groups, bytes, fields].")
      .input("codes", DTypeSet{DType::kUInt8})
      .input("scales")
      .optional_input("offsets")
      .output("Y")
      .dtypes(kFloatTypes)
      .required_attribute<std::string>("format")
      .shape([](Inference& call) {
        Shape shape = call.shape(kRestatedCodes);
        shape.emplace_back(packed_format(call).codes_per_byte());
        return Type{DType::kFloat32, shape};
      })
      .lower(decoded_element);
}

void check_packed_tensor(const graph::Call& call) {
  const PackedFormat& format = packed_format(call);
  if (!is_float(call.attribute<DType>("output_dtype"))) call.invalid("needs a float output_dtype");
  const auto& shape = call.attribute<Integers>("shape");
  if (shape.empty()) call.invalid("needs a shape with at least one axis");
  for (const int64_t size : shape) {
    if (size < 0 || size > sym::kMaxSize) call.invalid(fmt::format("has {} in its shape", size));
  }
  if (shape.back() % format.block_size != 0) {
    call.invalid(fmt::format("needs a last size that is a multiple of {}, not {}",
                             format.block_size, shape.back()));
  }
}

Handle grid_constant(const Expansion& x, std::span<const uint16_t> grid) {
  const auto to_scalar = [](uint16_t entry) { return Scalar::from_integer(DType::kUInt16, entry); };
  return x.builder().constant(
      Constant::of(DType::kUInt16, {count_of(grid)}, map_to_vector(grid, to_scalar)));
}

Handle dequantize_blocks(Expansion& x) {
  const PackedFormat& format = packed_format(x);
  const Attributes named = {{"format", x.attribute<std::string>("format")}};
  const auto& sizes = x.attribute<Integers>("shape");
  const Shape shape(sizes.begin(), sizes.end());
  const Expr count = sym::floor_div(sym::product(shape), format.block_size);
  const Expr groups = count * (format.block_size / format.group_size);
  const Handle blocks =
      reshape(shaped_input(x, 0, {count * format.block_bytes}), {count, format.block_bytes});

  Handles sources{blocks};
  if (!format.grid.empty()) sources.push_back(grid_constant(x, format.grid));
  Handles restated{reshape(call("frit.PackedCodes", sources, named),
                           {groups, format.group_size / format.codes_per_byte()}),
                   reshape(call("frit.PackedScales", {blocks}, named), {groups})};
  if (format.offset != nullptr) {
    restated.push_back(reshape(call("frit.PackedOffsets", {blocks}, named), {groups}));
  }
  return cast(reshape(call("frit.DecodeGroups", restated, named), shape),
              x.attribute<DType>("output_dtype"));
}

}  // namespace

void add_dequantize_packed(Registry& registry) {
  registry.add(restated_codes());
  registry.add(restated_parameters("frit.PackedScales", "The scale of each group of each block.",
                                   &PackedFormat::scale));
  registry.add(restated_parameters("frit.PackedOffsets", "The offset of each group of each block.",
                                   &PackedFormat::offset));
  registry.add(decode_groups());
  registry.add(OpDef("DequantizePacked",
                     "Decodes the bytes of a tensor in a format of GGUF, such as gguf:q4_0.")
                   .input("x")
                   .output("y")
                   .dtypes({DType::kUInt8})
                   .required_attribute<std::string>("format")
                   .required_attribute<Integers>("shape")
                   .attribute("output_dtype", DType::kFloat32)
                   .check(check_packed_tensor)
                   .trait(Trait::kWidens)
                   .decompose(dequantize_blocks));
}

}  // namespace frit::ops
