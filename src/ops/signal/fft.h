// The fast Fourier transform of any length, in memory that the caller gives. Several signals are
// transformed at once, each in its own lane of a vector, so that every pass is vector code.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace frit::ops {

/// A plain complex number, since std::complex multiplies through a library call, to sort out
/// infinities.
template <typename Number>
struct Complex {
  Number real{};
  Number imaginary{};
};

/// Every dtype is transformed in float64. In float32 a weak bin often cancels to exactly 0, and the
/// phase that a model takes of that bin is then 0 / 0.
class Fft {
 public:
  /// Every CPU has vectors of 16 bytes.
  using Lanes [[gnu::vector_size(16)]] = double;
  using Point = Complex<Lanes>;
  static constexpr int kLanes = 16 / sizeof(double);
  /// Two arrays of points and two of roots, each at most 3 times the length, and the chirp.
  static constexpr int64_t kScratchBytesPerPoint =
      (6 * sizeof(Point)) + (8 * sizeof(Complex<double>));

  /// `length` is at least 1, and the scratch is aligned for a vector.
  Fft(int64_t length, std::span<std::byte> scratch);

  /// Where the signals are to be put.
  std::span<Point> signal() const { return data_.first(length_); }
  /// The forward transform of what was put in `signal()`. The result is valid until the next
  /// signals are put in place.
  std::span<const Point> transform();

 private:
  void prepare_chirp();
  void run_passes();

  int64_t length_;
  /// These three arrays have the length that the passes work on, which has only small factors.
  std::span<Point> data_;
  std::span<Point> spare_;
  std::span<Complex<double>> roots_;
  /// The chirp and the filter serve a length that has a large factor, and are otherwise empty.
  std::span<Complex<double>> chirp_;
  std::span<Complex<double>> filter_;
};

/// Does what `Fft` does for real signals of an even length, in half the time and no more scratch.
class RealFft {
 public:
  using Point = Fft::Point;

  RealFft(int64_t length, std::span<std::byte> scratch);

  std::span<Point> signal() const { return points_; }
  std::span<const Point> transform();

 private:
  std::span<Point> points_;
  Fft half_;
  std::span<Complex<double>> roots_;
};

}  // namespace frit::ops
