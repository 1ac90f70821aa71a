// Hashes: a wide digest that stands for content, and a cheap hash for tables.
#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace frit {

/// 128 bits: equal digests are taken to mean equal content.
struct Digest {
  uint64_t high = 0;
  uint64_t low = 0;

  friend auto operator<=>(const Digest&, const Digest&) = default;
};

Digest digest(const void* data, size_t bytes);
inline Digest digest(std::string_view text) { return digest(text.data(), text.size()); }

/// The digest as 32 hexadecimal digits.
std::string to_string(const Digest& digest);

/// Folds `value` into `seed`. The result is the same on every machine and in every run.
constexpr uint64_t mix(uint64_t seed, uint64_t value) {
  // 2^64 over the golden ratio: multiplying by it spreads nearby values apart.
  constexpr uint64_t kSpread = 0x9e3779b97f4a7c15;
  const uint64_t product = (((seed + 1) * kSpread) ^ value) * kSpread;
  return product ^ (product >> 29);
}

}  // namespace frit
