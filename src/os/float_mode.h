// The floating-point modes in which Frit computes: round to nearest, and no traps. Results then do
// not depend on the thread that happens to compute them.
#pragma once

#include <cstdint>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace frit {

enum class Subnormals : uint8_t { kKept, kFlushed };

/// Sets a mode, and restores the thread's own mode at the end of the scope.
class FloatMode {
 public:
  explicit FloatMode(Subnormals subnormals = Subnormals::kKept) {
    write(subnormals == Subnormals::kKept ? kStandard : kStandard | kFlushing);
  }
  FloatMode(const FloatMode&) = delete;
  FloatMode& operator=(const FloatMode&) = delete;
  ~FloatMode() { write(saved_); }

  /// What the calling thread does with subnormal numbers.
  static Subnormals subnormals() {
    return (read() & kFlushing) == 0 ? Subnormals::kKept : Subnormals::kFlushed;
  }

 private:
#if defined(__x86_64__)
  static constexpr uint64_t kStandard = 0x1f80;  // MXCSR with every exception masked
  static constexpr uint64_t kFlushing = 0x8040;  // FTZ for results, and DAZ for operands
  static uint64_t read() { return _mm_getcsr(); }
  static void write(uint64_t mode) { _mm_setcsr(static_cast<unsigned>(mode)); }
#elif defined(__aarch64__)
  static constexpr uint64_t kStandard = 0;        // FPCR
  static constexpr uint64_t kFlushing = 1 << 24;  // FZ
  static uint64_t read() {
    uint64_t mode = 0;
    asm volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
  }
  static void write(uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode)); }
#else
#error "Frit runs on x86-64 and AArch64"
#endif

  uint64_t saved_ = read();
};

}  // namespace frit
