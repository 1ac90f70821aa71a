// Memory that ends, or begins, at a page that cannot be touched. Sanitizers do not see generated
// code, so this is how a stray access shows.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstddef>
#include <cstdint>
#include <memory>

#include "base/checked.h"
#include "os/memory.h"

namespace frit::testing {

enum class Guard : uint8_t { kAfter, kBefore };

inline Memory guarded_buffer(int64_t bytes, Guard guard) {
  const int64_t page = sysconf(_SC_PAGESIZE);
  const int64_t usable = round_up(bytes, page);
  const int64_t length = usable + (2 * page);
  auto* base =
      static_cast<std::byte*>(mmap(nullptr, length, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  mprotect(base + page, usable, PROT_READ | PROT_WRITE);
  return {base + page + (guard == Guard::kAfter ? usable - bytes : 0),
          [base, length](std::byte*) { munmap(base, length); }};
}

}  // namespace frit::testing
