// The keys from which the random operators of one call make their numbers.
#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <optional>

namespace frit {

/// Scrambles a word, one to one, so that each bit of it flips about half of the result's. This is
/// SplitMix64's finaliser. `word` turns a uint64_t into a Word, so that kernels can use it too.
template <typename Word, typename Literal>
Word scramble(Word bits, const Literal& word) {
  bits = (bits ^ (bits >> word(30))) * word(0xbf58476d1ce4e5b9);
  bits = (bits ^ (bits >> word(27))) * word(0x94d049bb133111eb);
  return bits ^ (bits >> word(31));
}

/// 2^64 over the golden ratio. Scrambled, the multiples of this pass for independent.
inline constexpr uint64_t kRandomStride = 0x9e3779b97f4a7c15;

class RandomKeys {
 public:
  RandomKeys() = default;
  /// `call` counts the calls before this one.
  RandomKeys(uint64_t seed, uint64_t call) : seed_(seed), call_(call) {}
  /// For one of many unrelated calls, which takes a number from `calls` only if it draws. With its
  /// own seed, a node draws as in a first call.
  RandomKeys(uint64_t seed, std::atomic<uint64_t>& calls) : seed_(seed), calls_(&calls) {}

  /// A key that `node` has not had before. It does not depend on what other nodes have drawn. A
  /// node's own seed stands for both the model's and the node, so nodes that share one draw alike.
  uint64_t next_key(uint64_t node, std::optional<uint64_t> own_seed);

 private:
  uint64_t seed_ = 0;
  uint64_t call_ = 0;
  std::atomic<uint64_t>* calls_ = nullptr;  // until it has taken its number
  std::map<uint64_t, uint64_t> counts_;     // by node
};

}  // namespace frit
