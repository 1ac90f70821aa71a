// The keys from which the random operators of one call make their numbers.
#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <optional>

namespace frit {

/// Scrambles a word, one to one, so that each bit of the word flips about half of the result's
/// bits. This is SplitMix64's finaliser. `word` turns a uint64_t into a Word, so that kernels can
/// use this function too.
template <typename Word, typename Literal>
Word scramble(Word bits, const Literal& word) {
  bits = (bits ^ (bits >> word(30))) * word(0xbf58476d1ce4e5b9);
  bits = (bits ^ (bits >> word(27))) * word(0x94d049bb133111eb);
  return bits ^ (bits >> word(31));
}

/// 2^64 over the golden ratio. Once scrambled, the multiples of this stride pass for independent
/// random numbers.
inline constexpr uint64_t kRandomStride = 0x9e3779b97f4a7c15;

class RandomKeys {
 public:
  RandomKeys() = default;
  /// `call` counts the calls before this one.
  RandomKeys(uint64_t seed, uint64_t call) : seed_(seed), call_(call) {}
  /// The keys for one of many unrelated calls. The call takes a number from `calls` only if it
  /// needs a key from `seed`. A node with its own seed gets the keys of a first call.
  RandomKeys(uint64_t seed, std::atomic<uint64_t>& calls) : seed_(seed), calls_(&calls) {}

  /// A key that `node` has not had before. The key does not depend on the keys that other nodes
  /// have taken. A node's own seed stands for both the model's seed and the node, so nodes that
  /// share a seed get the same keys.
  uint64_t next_key(uint64_t node, std::optional<uint64_t> own_seed);

 private:
  uint64_t seed_ = 0;
  uint64_t call_ = 0;
  std::atomic<uint64_t>* calls_ = nullptr;  // null once the call has taken its number
  std::map<uint64_t, uint64_t> counts_;     // by node
};

}  // namespace frit
