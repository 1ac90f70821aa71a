#include "base/hash.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace frit {

Digest digest(const void* data, size_t bytes) {
  const XXH128_hash_t hash = XXH3_128bits(data, bytes);
  return {.high = hash.high64, .low = hash.low64};
}

}  // namespace frit
