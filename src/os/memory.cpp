#include "os/memory.h"

#include <malloc.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>

#include "base/checked.h"
#include "base/fail.h"

namespace frit {
namespace {

constexpr int64_t kHugePage = int64_t{2} << 20;

// From this size on, blocks are mapped directly, so that freeing a block returns it to the system
// whatever state the process's heap is in.
constexpr int64_t kMappedBytes = int64_t{256} << 10;

[[noreturn]] void out_of_memory(int64_t bytes) {
  fail<ResourceError>("out of memory: cannot allocate {} bytes", bytes);
}

// A block of a huge page or more starts on a huge page's boundary, which saves most page faults and
// TLB misses.
Memory map(int64_t bytes) {
  const int64_t slack = bytes >= kHugePage ? kHugePage : 0;
  const auto length = static_cast<size_t>(checked_add(bytes, slack));
  void* base = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (base == MAP_FAILED) out_of_memory(bytes);
  void* start = base;
  if (slack > 0) {
    size_t space = length;
    std::align(kHugePage, bytes, start, space);
    madvise(start, bytes, MADV_HUGEPAGE);
  }
  return {static_cast<std::byte*>(start), [base, length](std::byte*) { munmap(base, length); }};
}

}  // namespace

Memory allocate(int64_t bytes) {
  if (bytes >= kMappedBytes) return map(bytes);
  void* block = std::aligned_alloc(kAlignment, round_up(bytes + 1, kAlignment));
  if (block == nullptr) out_of_memory(bytes);
  return {static_cast<std::byte*>(block), [](std::byte* freed) { std::free(freed); }};
}

Memory MemorySpace::allocate(int64_t bytes) { return frit::allocate(bytes); }

void MemorySpace::copy(const std::byte* from, std::byte* to, int64_t bytes) {
  std::copy_n(from, bytes, to);
}

void MemorySpace::copy_rows(const RowCopy& rows) {
  for (int64_t i = 0; i < rows.rows && rows.row_bytes > 0; ++i) {
    std::copy_n(rows.from + (i * rows.from_stride), rows.row_bytes, rows.to + (i * rows.to_stride));
  }
}

void trim_heap() { malloc_trim(0); }

}  // namespace frit
