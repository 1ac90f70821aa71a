// Seeded choices for property tests.
#pragma once

#include <cstdint>
#include <iterator>
#include <random>

namespace frit::testing {

class Random {
 public:
  explicit Random(uint64_t seed) : engine_(seed) {}

  /// An integer from `low` to `high`. Both ends are included.
  int64_t between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(engine_() % static_cast<uint64_t>(high - low + 1));
  }
  double real(double low, double high) {
    return low + ((high - low) * static_cast<double>(engine_() >> 11) * 0x1p-53);
  }
  uint64_t bits() { return engine_(); }
  template <typename Range>
  auto pick(const Range& items) {
    return items[between(0, std::ssize(items) - 1)];
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace frit::testing
