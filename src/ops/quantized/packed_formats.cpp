// Where ggml's formats keep their codes and scales. The numbers are the formats' own: places in a
// block, and widths of fields.
#include "ops/quantized/packed_formats.h"

#include <algorithm>
#include <array>

#include "ops/quantized/packed_grids.h"

namespace frit::ops {
namespace {
namespace ggml {

using loop::Value;
using sym::floor_div;
using Block = const PackedBlock&;

Value real(Value integer) { return cast(cast(integer, DType::kInt32), DType::kFloat32); }

// A float16 of the block, times an integer of the group less `zero`.
Value two_level_scale(Block b, int64_t place, Value multiplier, double zero = 0) {
  const Value scale = b.half(place);
  const Value factor = real(multiplier);
  return scale * (factor - factor.like(zero));
}

// Formats with one scale for a block.

template <int64_t kPlace>
Value half_at(Block b, const Expr& /*group*/) {
  return b.half(kPlace);
}

template <int64_t kPlace, int64_t kBits, int64_t kRun>
Value field_at(Block b, const Expr& i) {
  return b.field(kPlace, kBits, i, kRun);
}

// The fifth bits come first, in four bytes.
template <int64_t kPlace>
Value q5_code(Block b, const Expr& i) {
  const Value low = b.field(kPlace + 4, 4, i, 16);
  return b.joined(low, 4, b.field(kPlace, 1, i));
}

// An int8, plus 128.
template <int64_t kPlace>
Value byte_code(Block b, const Expr& i) {
  const Value byte = b.integer(i + kPlace);
  return byte ^ byte.like(128);
}

Value q8_k_scale(Block b, const Expr& /*group*/) {
  return bit_cast(b.integer(0, 4), DType::kFloat32);
}

// A byte is a fraction in base 3, whose digit number `digit` is the code. Elements 0 to 159 take 5
// digits of 32 bytes, the next 80 take 5 digits of 16 bytes, and the last 16 take 4 digits of 4.
Value tq1_code(Block b, const Expr& i) {
  const auto code = [&](int64_t first, int64_t place, int64_t run) {
    const Expr digit = floor_div(sym::max(i - first, 0), run);
    const Value byte = b.integer(sym::mod(i, run) + place);
    const Value shift = cast(b.number(digit * 8), DType::kUInt64);
    const Value power = shift.like(0x51'1b'09'03'01) >> shift;  // 1, 3, 9, 27 and 81
    const Value fraction = b.bits(byte * cast(power, DType::kUInt32), 0, 8);
    return b.bits(fraction * byte.like(3), 8, 2);
  };
  const Value last = code(240, 48, 4);
  const Value middle = code(160, 32, 16);
  const Value first = code(0, 0, 32);
  const Value later = select(b.truth(sym::less(i, 240)), middle, last);
  return select(b.truth(sym::less(i, 160)), first, later);
}

// Formats of 4-bit floats. Their levels are doubled to be integers, and so their scales are halved.

// 2^(byte - 128), which is subnormal for a byte below 2.
Value mxfp4_scale(Block b, const Expr& /*group*/) {
  const Value byte = b.integer(0);
  const Value subnormal = byte.like(1 << 21) << byte;
  const Value normal = (byte - byte.like(1)) * b.number(1 << 23);
  return bit_cast(select(byte < byte.like(2), subnormal, normal), DType::kFloat32);
}

// A float with 4 bits of exponent and 3 of mantissa. The byte that would be NaN stands for 0.
Value nvfp4_scale(Block b, const Expr& group) {
  const Value byte = b.integer(group);
  const Value exponent = b.bits(byte, 3, 4);
  const Value mantissa = b.bits(byte, 0, 3);
  const Value zero = byte.like(0);
  const Value subnormal = mantissa + mantissa;
  const Value normal = (mantissa + byte.like(8)) << exponent;
  const Value units = select(equal(exponent, zero), subnormal, normal);
  const Value scale = real(select(equal(byte, byte.like(127)), zero, units));
  return scale * scale.like(0x1p-11);
}

// The K formats, in which each group has a small integer that multiplies the block's scale.

Value q2_k_scale(Block b, const Expr& group) {
  return two_level_scale(b, 80, b.bits(b.integer(group), 0, 4));
}

Value q2_k_offset(Block b, const Expr& group) {
  return -two_level_scale(b, 82, b.bits(b.integer(group), 4, 4));
}

Value q3_k_code(Block b, const Expr& i) {
  const Value low = b.field(32, 2, i, 32);
  return b.joined(low, 2, b.field(0, 1, i, 32));
}

Value q3_k_scale(Block b, const Expr& group) {
  const Value low = b.field(96, 4, group, 8);
  return two_level_scale(b, 108, b.joined(low, 4, b.field(104, 2, group, 4)), 32);
}

// Twelve bytes hold the 6-bit multipliers of 8 scales (`kind` 0) and 8 offsets (`kind` 1). The
// first four of each kind have a byte each, whose top bits complete the nibbles of the other four.
Value q4_k_multiplier(Block b, const Expr& group, int64_t kind) {
  const Value byte = b.integer(sym::mod(group, 4) + 4 + (4 * kind));
  const Value early = b.bits(byte, 0, 6);
  const Value nibble = b.bits(b.integer(sym::mod(group, 4) + 12), 4 * kind, 4);
  const Value late = b.joined(nibble, 4, b.bits(byte, 6, 2));
  return select(b.truth(sym::less(group, 4)), early, late);
}

Value q4_k_scale(Block b, const Expr& group) {
  return two_level_scale(b, 0, q4_k_multiplier(b, group, 0));
}

Value q4_k_offset(Block b, const Expr& group) {
  return -two_level_scale(b, 2, q4_k_multiplier(b, group, 1));
}

Value q5_k_code(Block b, const Expr& i) {
  const Value low = b.field(48, 4, i, 32);
  return b.joined(low, 4, b.field(16, 1, i, 32));
}

Value q6_k_code(Block b, const Expr& i) {
  const Value low = b.field(0, 4, i, 64);
  return b.joined(low, 4, b.field(128, 2, i, 32));
}

Value q6_k_scale(Block b, const Expr& group) {
  return two_level_scale(b, 208, byte_code<192>(b, group), 128);
}

Value iq4_xs_scale(Block b, const Expr& group) {
  const Value low = b.field(4, 4, group);
  return two_level_scale(b, 0, b.joined(low, 4, b.field(2, 2, group)), 32);
}

// The formats with a grid. A code has 3 bits from an entry of the grid, and then a sign.

// The code of element i, in a grid whose entries have `count` elements.
Value grid_code(Block b, Value entry, int64_t count, const Expr& i, Value sign) {
  const int64_t bits = 16 / count;
  return b.joined(b.bits(b.grid_entry(entry), sym::mod(i, count) * bits, bits), 3, sign);
}

// Eight elements store 7 signs. The eighth sign makes the count of minus signs even.
Value sign_by_parity(Block b, Value seven, const Expr& i) {
  Value parity = seven;
  for (const int64_t shift : {4, 2, 1}) parity = parity ^ (parity >> b.number(shift));
  return b.bits(b.joined(seven, 7, parity), sym::mod(i, 8), 1);
}

// A word of 32 bits has the signs of 32 elements, and then a multiplier of 4 bits.
Value sign_in_word(Block b, const Expr& place, const Expr& i) {
  return sign_by_parity(b, b.bits(b.integer(place, 4), floor_div(sym::mod(i, 32), 8) * 7, 7), i);
}

// The scale times 2 * multiplier + 1, and times `unit`, which is a power of 2.
Value odd_multiple(Value scale, Value multiplier, double unit) {
  const Value product = scale * real(multiplier + multiplier + multiplier.like(1));
  return product * product.like(unit);
}

Value odd_multiple(Block b, Value multiplier, double unit) {
  return odd_multiple(b.half(0), multiplier, unit);
}

Value iq2_xxs_code(Block b, const Expr& i) {
  const Expr start = (floor_div(i, 32) * 8) + 2;
  const Value entry = b.integer(start + floor_div(sym::mod(i, 32), 8));
  return grid_code(b, entry, 8, i, sign_in_word(b, start + 4, i));
}

Value iq2_xxs_scale(Block b, const Expr& group) {
  return odd_multiple(b, b.bits(b.integer((group * 8) + 9), 4, 4), 0.125);
}

Value iq2_xs_code(Block b, const Expr& i) {
  const Value word = b.integer((floor_div(i, 8) * 2) + 2, 2);
  const Value entry = b.bits(word, 0, 9);
  return grid_code(b, entry, 8, i, sign_by_parity(b, b.bits(word, 9, 7), i));
}

template <int64_t kPlace>
Value iq2_scale(Block b, const Expr& group) {
  return odd_multiple(b, b.field(kPlace, 4, group), 0.125);
}

Value iq2_s_code(Block b, const Expr& i) {
  const Value low = b.integer(floor_div(i, 8) + 2);
  const Value entry = b.joined(low, 8, b.field(66, 2, floor_div(i, 8)));
  return grid_code(b, entry, 8, i, b.field(34, 1, i));
}

Value iq3_xxs_code(Block b, const Expr& i) {
  const Value entry = b.integer(floor_div(i, 4) + 2);
  return grid_code(b, entry, 4, i, sign_in_word(b, (floor_div(i, 32) * 4) + 66, i));
}

Value iq3_xxs_scale(Block b, const Expr& group) {
  return odd_multiple(b, b.bits(b.integer((group * 4) + 69), 4, 4), 0.25);
}

Value iq3_s_code(Block b, const Expr& i) {
  const Value low = b.integer(floor_div(i, 4) + 2);
  const Value entry = b.joined(low, 8, b.field(66, 1, floor_div(i, 4)));
  return grid_code(b, entry, 4, i, b.field(74, 1, i));
}

Value iq3_s_scale(Block b, const Expr& group) { return odd_multiple(b, b.field(106, 4, group), 1); }

// In the IQ1 formats, the sign is that of an eighth which is added to the grid's 0, 1 or -1.
Value iq1_s_code(Block b, const Expr& i) {
  const Value word = b.integer((floor_div(i, 32) * 2) + 34, 2);
  const Value low = b.integer(floor_div(i, 8) + 2);
  const Value entry = b.joined(low, 8, b.bits(word, floor_div(sym::mod(i, 32), 8) * 3, 3));
  return grid_code(b, entry, 8, i, b.bits(word, 15, 1));
}

Value iq1_s_scale(Block b, const Expr& group) {
  return odd_multiple(b, b.bits(b.integer((group * 2) + 35), 4, 3), 0.125);
}

Value iq1_m_code(Block b, const Expr& i) {
  const Value nibble = b.field(32, 4, floor_div(i, 8));
  const Value low = b.integer(floor_div(i, 8));
  const Value entry = b.joined(low, 8, b.bits(nibble, 0, 3));
  return grid_code(b, entry, 8, i, b.bits(nibble, 3, 1));
}

// Each of four 16-bit words has four multipliers, and then a nibble of the block's float16.
Value iq1_m_scale(Block b, const Expr& group) {
  Value half = b.number(0);
  for (int64_t k = 0; k < 4; ++k)
    half = b.joined(half, 4 * k, b.bits(b.integer(49 + (2 * k)), 4, 4));
  const Value scale = bit_cast(cast(half, DType::kUInt16), DType::kFloat16);
  const Value word = b.integer((floor_div(group, 4) * 2) + 48, 2);
  return odd_multiple(scale, b.bits(word, sym::mod(group, 4) * 3, 3), 0.125);
}

using Levels = std::array<int8_t, 16>;

// The magnitudes, and then their negatives.
constexpr Levels with_negatives(const std::array<int8_t, 8>& magnitudes) {
  Levels levels{};
  for (size_t i = 0; i < magnitudes.size(); ++i) {
    levels[i] = magnitudes[i];
    levels[i + magnitudes.size()] = static_cast<int8_t>(-magnitudes[i]);
  }
  return levels;
}

constexpr std::array<int8_t, 2> kSigns{-1, 1};
constexpr Levels kFp4 = with_negatives({0, 1, 2, 3, 4, 6, 8, 12});
constexpr Levels kIq1{1, 9, -7, 0, 0, 0, 0, 0, -1, 7, -9};  // in eighths
constexpr Levels kIq2 = with_negatives({8, 25, 43});
constexpr Levels kIq3Xxs = with_negatives({4, 12, 20, 28, 36, 44, 52, 62});
constexpr Levels kIq3S = with_negatives({1, 3, 5, 7, 9, 11, 13, 15});
constexpr Levels kIq4{-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};

constexpr DType kHalf = DType::kFloat16;
constexpr DType kFull = DType::kFloat32;

// Name; a block's elements and bytes; a group's elements; a code's bits and reader; its zero or its
// levels; the readers of the scale and the offset; their dtype; the grid.
constexpr auto kFormats = std::to_array<PackedFormat>({
    {"gguf:q1_0", 128, 18, 128, 1, field_at<2, 1, 1>, 0, kSigns, half_at<0>, nullptr, kHalf},
    {"gguf:q2_0", 64, 18, 64, 2, field_at<2, 2, 1>, 1, {}, half_at<0>, nullptr, kHalf},
    {"gguf:q4_0", 32, 18, 32, 4, field_at<2, 4, 16>, 8, {}, half_at<0>, nullptr, kHalf},
    {"gguf:q4_1", 32, 20, 32, 4, field_at<4, 4, 16>, 0, {}, half_at<0>, half_at<2>, kHalf},
    {"gguf:q5_0", 32, 22, 32, 8, q5_code<2>, 16, {}, half_at<0>, nullptr, kHalf},
    {"gguf:q5_1", 32, 24, 32, 8, q5_code<4>, 0, {}, half_at<0>, half_at<2>, kHalf},
    {"gguf:q8_0", 32, 34, 32, 8, byte_code<2>, 128, {}, half_at<0>, nullptr, kHalf},
    {"gguf:q8_1", 32, 36, 32, 8, byte_code<4>, 128, {}, half_at<0>, nullptr, kHalf},
    {"gguf:q2_k", 256, 84, 16, 2, field_at<16, 2, 32>, 0, {}, q2_k_scale, q2_k_offset},
    {"gguf:q3_k", 256, 110, 16, 4, q3_k_code, 4, {}, q3_k_scale},
    {"gguf:q4_k", 256, 144, 32, 4, field_at<16, 4, 32>, 0, {}, q4_k_scale, q4_k_offset},
    {"gguf:q5_k", 256, 176, 32, 8, q5_k_code, 0, {}, q4_k_scale, q4_k_offset},
    {"gguf:q6_k", 256, 210, 16, 8, q6_k_code, 32, {}, q6_k_scale},
    {"gguf:q8_k", 256, 292, 256, 8, byte_code<4>, 128, {}, q8_k_scale},
    {"gguf:iq1_s", 256, 50, 32, 4, iq1_s_code, 0, kIq1, iq1_s_scale, nullptr, kFull, kIq1Grid},
    {"gguf:iq1_m", 256, 56, 16, 4, iq1_m_code, 0, kIq1, iq1_m_scale, nullptr, kFull, kIq1Grid},
    {"gguf:iq2_xxs", 256, 66, 32, 4, iq2_xxs_code, 0, kIq2, iq2_xxs_scale, nullptr, kFull,
     kIq2XxsGrid},
    {"gguf:iq2_xs", 256, 74, 16, 4, iq2_xs_code, 0, kIq2, iq2_scale<66>, nullptr, kFull,
     kIq2XsGrid},
    {"gguf:iq2_s", 256, 82, 16, 4, iq2_s_code, 0, kIq2, iq2_scale<74>, nullptr, kFull, kIq2SGrid},
    {"gguf:iq3_xxs", 256, 98, 32, 4, iq3_xxs_code, 0, kIq3Xxs, iq3_xxs_scale, nullptr, kFull,
     kIq3XxsGrid},
    {"gguf:iq3_s", 256, 110, 32, 4, iq3_s_code, 0, kIq3S, iq3_s_scale, nullptr, kFull, kIq3SGrid},
    {"gguf:iq4_nl", 32, 18, 32, 4, field_at<2, 4, 16>, 0, kIq4, half_at<0>, nullptr, kHalf},
    {"gguf:iq4_xs", 256, 136, 32, 4, field_at<8, 4, 16>, 0, kIq4, iq4_xs_scale},
    {"gguf:tq1_0", 256, 54, 256, 2, tq1_code, 1, {}, half_at<52>, nullptr, kHalf},
    {"gguf:tq2_0", 256, 66, 256, 2, field_at<0, 2, 32>, 1, {}, half_at<64>, nullptr, kHalf},
    {"gguf:mxfp4", 32, 17, 32, 4, field_at<1, 4, 16>, 0, kFp4, mxfp4_scale},
    {"gguf:nvfp4", 64, 36, 16, 4, field_at<4, 4, 8>, 0, kFp4, nvfp4_scale, nullptr, kHalf},
});

}  // namespace ggml
}  // namespace

const PackedFormat& packed_format(const graph::Call& call) {
  const auto& name = call.attribute<std::string>("format");
  const auto* found = std::ranges::find(ggml::kFormats, name, &PackedFormat::name);
  if (found == ggml::kFormats.end()) call.invalid("has the unknown format '" + name + "'");
  return *found;
}

}  // namespace frit::ops
