// A length with only small factors takes one of Stockham's passes for each factor. These passes
// need no reordering. Any other length becomes a convolution whose length has only small factors,
// by Bluestein's identity jk = (j^2 + k^2 - (k - j)^2) / 2.
#include "ops/signal/fft.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <utility>

namespace frit::ops {
namespace {

template <typename T>
Complex<T> operator+(Complex<T> a, Complex<T> b) {
  return {a.real + b.real, a.imaginary + b.imaginary};
}
template <typename T>
Complex<T> operator-(Complex<T> a, Complex<T> b) {
  return {a.real - b.real, a.imaginary - b.imaginary};
}
template <typename T>
Complex<T> operator*(Complex<T> a, double b) {
  return {a.real * b, a.imaginary * b};
}
template <typename T>
Complex<T> operator*(Complex<T> a, Complex<double> b) {
  return {(a.real * b.real) - (a.imaginary * b.imaginary),
          (a.real * b.imaginary) + (a.imaginary * b.real)};
}
template <typename T>
Complex<T> times_i(Complex<T> a) {
  return {-a.imaginary, a.real};
}
template <typename T>
Complex<T> conjugate(Complex<T> a) {
  return {a.real, -a.imaginary};
}

// exp(-2 pi i * part / whole), for a part below the whole. The root is exact at each quarter turn.
Complex<double> root_of_unity(int64_t part, int64_t whole) {
  const auto rest = static_cast<double>(4 * part % whole);
  const double angle = std::numbers::pi / 2 * rest / static_cast<double>(whole);
  Complex<double> root{std::cos(angle), std::sin(angle)};
  for (int64_t quarters = 4 * part / whole; quarters > 0; --quarters) root = times_i(root);
  return conjugate(root);
}

template <typename Element>
std::span<Element> take_array(std::span<std::byte>& scratch, size_t count) {
  const auto taken = std::exchange(scratch, scratch.subspan(count * sizeof(Element)));
  return {reinterpret_cast<Element*>(taken.data()), count};
}

// The transform of a few points. For an odd count, results k and -k share their products.
template <typename Point, typename Root, size_t kRadix>
std::array<Point, kRadix> butterfly(const std::array<Point, kRadix>& x,
                                    [[maybe_unused]] const std::array<Root, kRadix>& roots) {
  if constexpr (kRadix == 2) {
    return {x[0] + x[1], x[0] - x[1]};
  } else if constexpr (kRadix == 4) {
    const Point turned = times_i(x[3] - x[1]);
    return {(x[0] + x[2]) + (x[1] + x[3]), (x[0] - x[2]) + turned, (x[0] + x[2]) - (x[1] + x[3]),
            (x[0] - x[2]) - turned};
  } else {
    std::array<Point, kRadix> y{x[0]};
#pragma GCC unroll 3
    for (size_t k = 1; k <= kRadix / 2; ++k) {
      Point even = x[0];
      Point odd;
#pragma GCC unroll 3
      for (size_t j = 1; j <= kRadix / 2; ++j) {
        const Root root = roots[j * k % kRadix];
        even = even + ((x[j] + x[kRadix - j]) * root.real);
        odd = odd + ((x[j] - x[kRadix - j]) * root.imaginary);
      }
      y[0] = y[0] + (x[k] + x[kRadix - k]);
      y[k] = even + times_i(odd);
      y[kRadix - k] = even - times_i(odd);
    }
    return y;
  }
}

// Splits each of `count` interleaved transforms into kRadix shorter transforms.
template <size_t kRadix, typename Point, typename Root>
[[gnu::flatten]] void split(std::span<const Root> roots, size_t count, const Point* from,
                            Point* to) {
  const size_t gap = roots.size() / kRadix;
  std::array<Root, kRadix> own_roots;
  for (size_t j = 0; j < kRadix; ++j) own_roots[j] = roots[j * gap];
  for (size_t start = 0; start < gap; start += count) {
    for (size_t i = 0; i < count; ++i) {
      std::array<Point, kRadix> x;
#pragma GCC unroll 7
      for (size_t j = 0; j < kRadix; ++j) x[j] = from[start + i + (j * gap)];
      const std::array<Point, kRadix> y = butterfly(x, own_roots);
      Point* place = to + (start * kRadix) + i;
      place[0] = y[0];
#pragma GCC unroll 6
      for (size_t k = 1; k < kRadix; ++k) place[k * count] = y[k] * roots[start * k];
    }
  }
}

// These radices cover the frame lengths of speech and music, such as 400, 441, 882 and 1,024.
constexpr std::array<size_t, 5> kRadices{4, 2, 3, 5, 7};

bool has_small_factors(size_t length) {
  for (const size_t radix : kRadices) {
    while (length % radix == 0) length /= radix;
  }
  return length == 1;
}

// The result is below 3 * length, since a power of two times 2 or 3 lies in any range that ends at
// 1.5 times its start.
size_t convolution_length(size_t length) {
  size_t padded = (2 * length) - 1;
  while (!has_small_factors(padded)) ++padded;
  return padded;
}

}  // namespace

Fft::Fft(int64_t length, std::span<std::byte> scratch) : length_(length) {
  const bool is_direct = has_small_factors(length);
  const auto size = static_cast<int64_t>(is_direct ? length : convolution_length(length));
  data_ = take_array<Point>(scratch, size);
  spare_ = take_array<Point>(scratch, size);
  roots_ = take_array<Complex<double>>(scratch, size);
  for (int64_t i = 0; i < size; ++i) {
    roots_[i] = 2 * i <= size ? root_of_unity(i, size) : conjugate(roots_[size - i]);
  }
  if (is_direct) return;
  chirp_ = take_array<Complex<double>>(scratch, length);
  filter_ = take_array<Complex<double>>(scratch, size);
  prepare_chirp();
}

void Fft::prepare_chirp() {
  const int64_t size = std::ssize(data_);
  const Point scale{Lanes{} + (1 / static_cast<double>(size))};
  std::ranges::fill(data_, Point{});
  // k^2 is kept modulo 2 * length, so that the angle loses nothing.
  for (int64_t k = 0, square = 0; k < length_;
       square = (square + (2 * k) + 1) % (2 * length_), ++k) {
    chirp_[k] = root_of_unity(square, 2 * length_);
    data_[k] = scale * conjugate(chirp_[k]);
    data_[(size - k) % size] = data_[k];
  }
  run_passes();
  for (int64_t k = 0; k < size; ++k) filter_[k] = {data_[k].real[0], data_[k].imaginary[0]};
}

void Fft::run_passes() {
  size_t count = 1;
  const auto run = [&]<size_t kRadix>() {
    for (; data_.size() / count % kRadix == 0; count *= kRadix) {
      split<kRadix, Point, Complex<double>>(roots_, count, data_.data(), spare_.data());
      std::swap(data_, spare_);
    }
  };
  [&]<size_t... kEach>(std::index_sequence<kEach...>) {
    (run.template operator()<kRadices[kEach]>(), ...);
  }(std::make_index_sequence<kRadices.size()>());
}

auto Fft::transform() -> std::span<const Point> {
  if (chirp_.empty()) {
    run_passes();
    return signal();
  }
  for (int64_t k = 0; k < length_; ++k) data_[k] = data_[k] * chirp_[k];
  std::ranges::fill(data_.subspan(length_), Point{});
  run_passes();
  // Between two conjugations, the forward transform is the inverse one.
  for (size_t k = 0; k < data_.size(); ++k) data_[k] = conjugate(data_[k] * filter_[k]);
  run_passes();
  for (int64_t k = 0; k < length_; ++k) data_[k] = conjugate(data_[k]) * chirp_[k];
  return signal();
}

RealFft::RealFft(int64_t length, std::span<std::byte> scratch)
    : points_(take_array<Point>(scratch, length)),
      half_(length / 2, take_array<std::byte>(scratch, length / 2 * Fft::kScratchBytesPerPoint)),
      roots_(take_array<Complex<double>>(scratch, length / 2)) {
  for (int64_t k = 0; k < length / 2; ++k) roots_[k] = root_of_unity(k, length);
}

// The even samples are the real parts of a signal of half the length, and the odd samples are its
// imaginary parts. The transform of a real signal is symmetric, which tells the two apart again.
auto RealFft::transform() -> std::span<const Point> {
  const size_t half = roots_.size();
  const std::span<Point> pairs = half_.signal();
  for (size_t i = 0; i < half; ++i) pairs[i] = {points_[2 * i].real, points_[(2 * i) + 1].real};
  const std::span<const Point> both = half_.transform();
  for (size_t k = 0; k < half; ++k) {
    const Point own = both[k] * 0.5;
    const Point mirrored = conjugate(both[k == 0 ? 0 : half - k]) * 0.5;
    const Point even = own + mirrored;
    const Point odd = times_i(mirrored - own) * roots_[k];
    points_[k] = even + odd;
    points_[half + k] = even - odd;
  }
  return points_;
}

}  // namespace frit::ops
