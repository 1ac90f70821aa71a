// The fast Fourier transform of any length, in float64 and in memory that the caller gives.
#pragma once

#include <cstdint>
#include <span>

namespace frit::ops {

/// A plain complex number, since std::complex multiplies through a library call, to sort out
/// infinities.
struct Complex {
  double real = 0;
  double imaginary = 0;
};

inline Complex conjugate(Complex a) { return {a.real, -a.imaginary}; }

class Fft {
 public:
  /// The scratch holds this many Complex numbers for each point.
  static constexpr int64_t kScratchPerPoint = 13;

  /// `length` is at least 1.
  Fft(int64_t length, std::span<Complex> scratch);

  /// Where each signal is to be put.
  std::span<Complex> signal() const { return data_.first(length_); }
  /// The forward transform of the signal that was put in `signal()`. The result is valid until the
  /// next signal is put in place.
  std::span<const Complex> transform();

 private:
  void prepare_chirp();
  void run_passes();

  int64_t length_;
  /// These three arrays have the length that the passes work on, which has only small factors.
  std::span<Complex> roots_;
  std::span<Complex> data_;
  std::span<Complex> spare_;
  /// The chirp and the filter serve a length that has a large factor, and are otherwise empty.
  std::span<Complex> chirp_;
  std::span<Complex> filter_;
};

}  // namespace frit::ops
