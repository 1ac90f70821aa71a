// The one floating-point mode in which Frit computes: round to nearest, subnormals kept, no traps.
// Results then do not depend on the thread that happens to compute them.
#pragma once

#include <cstdint>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace frit {

/// Sets the standard mode, and restores the thread's own mode at the end of the scope.
class StandardFloatMode {
 public:
  StandardFloatMode() { write(kStandard); }
  StandardFloatMode(const StandardFloatMode&) = delete;
  StandardFloatMode& operator=(const StandardFloatMode&) = delete;
  ~StandardFloatMode() { write(saved_); }

 private:
#if defined(__x86_64__)
  static constexpr uint64_t kStandard = 0x1f80;  // MXCSR with every exception masked
  static uint64_t read() { return _mm_getcsr(); }
  static void write(uint64_t mode) { _mm_setcsr(static_cast<unsigned>(mode)); }
#elif defined(__aarch64__)
  static constexpr uint64_t kStandard = 0;  // FPCR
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
