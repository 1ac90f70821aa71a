#include "tensor/scalar.h"

#include <fmt/core.h>

#include <bit>
#include <cmath>
#include <cstddef>
#include <cstring>
#include <limits>

namespace frit {
namespace {

static_assert(std::endian::native == std::endian::little, "elements are read as low bytes");

constexpr double kInfinity = std::numeric_limits<double>::infinity();
// The shift from the fraction of a float16 to the fraction of a double. A NaN keeps its payload,
// for BitCast.
constexpr int kFloat16Shift = 42;

// Rounds to a binary format with `precision` significant bits, whose least normal number is
// 2^(least_exponent - 1) and whose greatest number is `greatest`.
double round_to_format(double value, int precision, int least_exponent, double greatest) {
  if (!std::isfinite(value)) return value;
  int exponent = 0;
  std::frexp(value, &exponent);
  const int quantum = std::max(exponent, least_exponent) - precision;
  const double rounded = std::ldexp(std::nearbyint(std::ldexp(value, -quantum)), quantum);
  return std::abs(rounded) > greatest ? std::copysign(kInfinity, value) : rounded;
}

double round_to(DType dtype, double value) {
  if (dtype == DType::kFloat64) return value;
  const double single = static_cast<float>(value);
  if (dtype == DType::kFloat16) return round_to_format(single, 11, -13, 65504.0);
  if (dtype == DType::kBFloat16) return round_to_format(single, 8, -125, 0x1.fep127);
  return single;
}

double decode_float16(uint64_t bits) {
  const auto exponent = static_cast<int>((bits >> 10) & 31);
  const auto fraction = static_cast<double>(bits & 1023);
  double magnitude = std::ldexp(fraction + 1024, exponent - 25);
  if (exponent == 0) magnitude = std::ldexp(fraction, -24);
  if (exponent == 31) {
    magnitude =
        std::bit_cast<double>(std::bit_cast<uint64_t>(kInfinity) | (bits & 1023) << kFloat16Shift);
  }
  return (bits & 0x8000) != 0 ? -magnitude : magnitude;
}

// `value` is already rounded to float16.
uint64_t encode_float16(double value) {
  const uint64_t sign = std::signbit(value) ? 0x8000 : 0;
  const double magnitude = std::abs(value);
  if (std::isnan(value)) {
    return sign | 0x7e00 | (std::bit_cast<uint64_t>(value) >> kFloat16Shift & 1023);
  }
  if (std::isinf(value)) return sign | 0x7c00;
  if (magnitude < 0x1p-14) return sign | static_cast<uint64_t>(std::ldexp(magnitude, 24));
  const int exponent = std::ilogb(magnitude);
  const auto fraction = static_cast<uint64_t>(std::ldexp(magnitude, 10 - exponent)) - 1024;
  return sign | static_cast<uint64_t>(exponent + 15) << 10 | fraction;
}

int bit_width(DType dtype) { return static_cast<int>(dtype_size(dtype)) * 8; }

int64_t wrap(DType dtype, int64_t value) {
  if (dtype == DType::kBool) return value != 0 ? 1 : 0;
  const int spare = 64 - bit_width(dtype);
  const uint64_t high = static_cast<uint64_t>(value) << spare;
  return is_signed(dtype) ? static_cast<int64_t>(high) >> spare
                          : static_cast<int64_t>(high >> spare);
}

}  // namespace

Scalar Scalar::from_integer(DType dtype, int64_t value) {
  return Scalar(DType::kInt64, value).cast(dtype);
}

Scalar Scalar::from_real(DType dtype, double value) {
  if (is_float(dtype)) return {dtype, std::bit_cast<int64_t>(round_to(dtype, value))};
  if (dtype == DType::kBool) return {dtype, value != 0 ? 1 : 0};
  if (std::isnan(value)) return {dtype, 0};
  if (value <= lowest(dtype).real()) return lowest(dtype);
  if (value >= highest(dtype).real()) return highest(dtype);
  if (is_signed(dtype)) return {dtype, static_cast<int64_t>(value)};
  return {dtype, static_cast<int64_t>(static_cast<uint64_t>(value))};
}

Scalar Scalar::lowest(DType dtype) {
  if (is_float(dtype)) return {dtype, std::bit_cast<int64_t>(-kInfinity)};
  return {dtype, is_signed(dtype) ? INT64_MIN >> (64 - bit_width(dtype)) : 0};
}

Scalar Scalar::highest(DType dtype) {
  if (is_float(dtype)) return {dtype, std::bit_cast<int64_t>(kInfinity)};
  return {dtype, wrap(dtype, ~lowest(dtype).integer())};
}

Scalar Scalar::load(DType dtype, const void* data, int64_t index) {
  uint64_t bits = 0;
  const int64_t size = dtype_size(dtype);
  std::memcpy(&bits, static_cast<const std::byte*>(data) + (index * size), size);
  switch (dtype) {
    case DType::kFloat16: return from_real(dtype, decode_float16(bits));
    case DType::kBFloat16:
      return from_real(dtype, std::bit_cast<float>(static_cast<uint32_t>(bits << 16)));
    case DType::kFloat32:
      return from_real(dtype, std::bit_cast<float>(static_cast<uint32_t>(bits)));
    case DType::kFloat64: return {dtype, static_cast<int64_t>(bits)};
    default: return from_integer(dtype, static_cast<int64_t>(bits));
  }
}

void Scalar::store(void* data, int64_t index) const {
  auto bits = static_cast<uint64_t>(bits_);
  if (dtype_ == DType::kFloat16) {
    bits = encode_float16(real());
  } else if (compute_type(dtype_) == DType::kFloat32) {
    bits = std::bit_cast<uint32_t>(static_cast<float>(real())) >> (32 - bit_width(dtype_));
  }
  const int64_t size = dtype_size(dtype_);
  std::memcpy(static_cast<std::byte*>(data) + (index * size), &bits, size);
}

double Scalar::real() const {
  if (is_float(dtype_)) return std::bit_cast<double>(bits_);
  if (dtype_ == DType::kUInt64) return static_cast<double>(static_cast<uint64_t>(bits_));
  return static_cast<double>(bits_);
}

Scalar Scalar::cast(DType dtype) const {
  if (is_float(dtype_) || dtype == DType::kFloat64) return from_real(dtype, real());
  if (!is_float(dtype)) return {dtype, wrap(dtype, bits_)};
  // The conversion avoids a double, which would round a 64-bit integer twice.
  if (is_signed(dtype_)) return from_real(dtype, static_cast<float>(bits_));
  return from_real(dtype, static_cast<float>(static_cast<uint64_t>(bits_)));
}

std::string Scalar::to_string() const {
  // Digests are made of this text, so two different numbers must not print alike.
  if (is_float(dtype_) && std::isnan(real())) {
    constexpr int64_t kPayload = (int64_t{1} << 51) - 1;
    const int64_t payload = std::bit_cast<int64_t>(real()) & kPayload;
    if (payload != 0) return fmt::format("{}({:#x})", real(), payload);
  }
  if (dtype_ == DType::kFloat64) return fmt::format("{}", real());
  if (is_float(dtype_)) return fmt::format("{}", static_cast<float>(real()));
  if (is_signed(dtype_)) return fmt::format("{}", bits_);
  return fmt::format("{}", static_cast<uint64_t>(bits_));
}

}  // namespace frit
