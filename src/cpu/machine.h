// The CPU to generate code for, and how to use its vector registers.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace frit::cpu {

/// Any blocking is correct on any CPU, since LLVM splits or widens generic vectors.
struct RegisterBlocking {
  int lanes = 0;  // floats in one vector
  /// How many vectors of sums a contraction keeps in registers, and the most such vectors in one
  /// row.
  int sums = 0;
  int tile_vectors = 0;

  /// The number of rows in a tile that has `vectors` vectors in each row.
  int tile_rows(int vectors) const;
};

// 6 rows of 2 vectors fill 12 of AVX2's 16 registers, leaving two for weights and one for a
// broadcast.
inline constexpr RegisterBlocking kAvx2Blocking{.lanes = 8, .sums = 12, .tile_vectors = 2};
// The sums fill 24 of AVX-512's 32 registers. A tile has few rows, so the rows keep clear of each
// other in an 8-way cache, whatever their stride.
inline constexpr RegisterBlocking kAvx512Blocking{.lanes = 16, .sums = 24, .tile_vectors = 4};
// The sums fill 24 of NEON's 32 registers, with three more for weights.
inline constexpr RegisterBlocking kNeonBlocking{.lanes = 4, .sums = 24, .tile_vectors = 3};
// With no fused multiply-add, each product needs a register of its own as well.
inline constexpr RegisterBlocking kSseBlocking{.lanes = 4, .sums = 8, .tile_vectors = 2};

/// The cache size that is assumed of a CPU that reports no cache of its own.
inline constexpr int64_t kLeastCacheBytes = int64_t{512} << 10;

struct Machine {
  std::string triple;
  std::string cpu;
  std::string features;  // as LLVM spells them: "+avx2,+fma"
  RegisterBlocking blocking;
  /// Whether the CPU has instructions that convert between float16 and float32.
  bool converts_float16 = true;
  /// Whether the CPU's own prefetcher reads a single row's weights fastest when it gets no help. On
  /// Zen 5, prefetch instructions make such a product 3 to 7% slower.
  bool streams_unaided = false;
  /// The largest cache that one thread has to itself.
  int64_t cache_bytes = kLeastCacheBytes;

  /// Whether `features` names `feature`, such as "avx2".
  bool has(std::string_view feature) const;
  /// Whether one instruction adds `terms` products of integers to each 32-bit lane of a vector.
  bool has_dot(int terms, int lanes) const;
  /// Whether this process can run code that is generated for this machine.
  bool runs_here() const;
};

Machine host_machine();
/// The machine with one of LLVM's CPU names, such as "x86-64-v3", or the host for "native". The
/// machine has the host's architecture. An unknown name is an InputError.
Machine named_machine(const std::string& name);

}  // namespace frit::cpu
