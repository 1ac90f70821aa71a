#include "base/hash.h"

#include <fmt/core.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/running_digest.h"

namespace frit {

Digest digest(const void* data, size_t bytes) {
  const XXH128_hash_t hash = XXH3_128bits(data, bytes);
  return {.high = hash.high64, .low = hash.low64};
}

struct RunningDigest::State {
  XXH3_state_t hash;
};

RunningDigest::RunningDigest() : state_(std::make_unique<State>()) {
  XXH3_128bits_reset(&state_->hash);
}

RunningDigest::~RunningDigest() = default;

void RunningDigest::add(const void* data, size_t bytes) {
  XXH3_128bits_update(&state_->hash, data, bytes);
}

Digest RunningDigest::digest() const {
  const XXH128_hash_t hash = XXH3_128bits_digest(&state_->hash);
  return {.high = hash.high64, .low = hash.low64};
}

std::string to_string(const Digest& digest) {
  return fmt::format("{:016x}{:016x}", digest.high, digest.low);
}

}  // namespace frit
