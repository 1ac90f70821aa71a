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

Complex operator+(Complex a, Complex b) { return {a.real + b.real, a.imaginary + b.imaginary}; }
Complex operator-(Complex a, Complex b) { return {a.real - b.real, a.imaginary - b.imaginary}; }
Complex operator*(Complex a, double b) { return {a.real * b, a.imaginary * b}; }
Complex operator*(Complex a, Complex b) {
  return {(a.real * b.real) - (a.imaginary * b.imaginary),
          (a.real * b.imaginary) + (a.imaginary * b.real)};
}
Complex times_i(Complex a) { return {-a.imaginary, a.real}; }

// exp(-2 pi i * part / whole), for a part below the whole. The root is exact at each quarter turn.
Complex root_of_unity(int64_t part, int64_t whole) {
  const auto rest = static_cast<double>(4 * part % whole);
  const double angle = std::numbers::pi / 2 * rest / static_cast<double>(whole);
  Complex root{std::cos(angle), std::sin(angle)};
  for (int64_t quarters = 4 * part / whole; quarters > 0; --quarters) root = times_i(root);
  return conjugate(root);
}

template <size_t kRadix>
using Points = std::array<Complex, kRadix>;

// The transform of a few points. For an odd count, results k and -k share their products.
template <size_t kRadix>
Points<kRadix> butterfly(const Points<kRadix>& x, [[maybe_unused]] const Points<kRadix>& roots) {
  if constexpr (kRadix == 2) {
    return {x[0] + x[1], x[0] - x[1]};
  } else if constexpr (kRadix == 4) {
    const Complex turned = times_i(x[3] - x[1]);
    return {(x[0] + x[2]) + (x[1] + x[3]), (x[0] - x[2]) + turned, (x[0] + x[2]) - (x[1] + x[3]),
            (x[0] - x[2]) - turned};
  } else {
    Points<kRadix> y{x[0]};
    for (size_t k = 1; k <= kRadix / 2; ++k) {
      Complex even = x[0];
      Complex odd;
      for (size_t j = 1; j <= kRadix / 2; ++j) {
        const Complex root = roots[j * k % kRadix];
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
template <size_t kRadix>
void split(std::span<const Complex> roots, size_t count, const Complex* from, Complex* to) {
  const size_t gap = roots.size() / kRadix;
  Points<kRadix> own_roots;
  for (size_t j = 0; j < kRadix; ++j) own_roots[j] = roots[j * gap];
  for (size_t start = 0; start < gap; start += count) {
    for (size_t i = 0; i < count; ++i) {
      Points<kRadix> x;
      for (size_t j = 0; j < kRadix; ++j) x[j] = from[start + i + (j * gap)];
      const Points<kRadix> y = butterfly(x, own_roots);
      Complex* place = to + (start * kRadix) + i;
      place[0] = y[0];
      for (size_t k = 1; k < kRadix; ++k) place[k * count] = y[k] * roots[start * k];
    }
  }
}

struct Pass {
  size_t radix;
  void (*run)(std::span<const Complex>, size_t, const Complex*, Complex*);
};

// These radices cover the frame lengths of speech and music, such as 400, 441, 882 and 1,024.
constexpr auto kPasses = std::to_array<Pass>(
    {{4, split<4>}, {2, split<2>}, {3, split<3>}, {5, split<5>}, {7, split<7>}});

bool has_small_factors(size_t length) {
  for (const Pass& pass : kPasses) {
    while (length % pass.radix == 0) length /= pass.radix;
  }
  return length == 1;
}

// The result is below 3 * length, since a power of two times 2 or 3 lies in any range that ends at
// 1.5 times its start. Four arrays of this padded length, and the chirp, make kScratchPerPoint.
size_t convolution_length(size_t length) {
  size_t padded = (2 * length) - 1;
  while (!has_small_factors(padded)) ++padded;
  return padded;
}

}  // namespace

Fft::Fft(int64_t length, std::span<Complex> scratch) : length_(length) {
  const auto take = [&](size_t count) {
    return std::exchange(scratch, scratch.subspan(count)).first(count);
  };
  const bool is_direct = has_small_factors(length);
  const auto size = static_cast<int64_t>(is_direct ? length : convolution_length(length));
  roots_ = take(size);
  data_ = take(size);
  spare_ = take(size);
  for (int64_t i = 0; i < size; ++i) {
    roots_[i] = 2 * i <= size ? root_of_unity(i, size) : conjugate(roots_[size - i]);
  }
  if (is_direct) return;
  chirp_ = take(length);
  filter_ = take(size);
  prepare_chirp();
}

void Fft::prepare_chirp() {
  const int64_t size = std::ssize(data_);
  std::ranges::fill(data_, Complex{});
  // k^2 is kept modulo 2 * length, so that the angle loses nothing.
  for (int64_t k = 0, square = 0; k < length_;
       square = (square + (2 * k) + 1) % (2 * length_), ++k) {
    chirp_[k] = root_of_unity(square, 2 * length_);
    data_[k] = conjugate(chirp_[k]) * (1 / static_cast<double>(size));
    data_[(size - k) % size] = data_[k];
  }
  run_passes();
  std::ranges::copy(data_, filter_.begin());
}

void Fft::run_passes() {
  size_t count = 1;
  for (const auto& [radix, run] : kPasses) {
    for (; data_.size() / count % radix == 0; count *= radix) {
      run(roots_, count, data_.data(), spare_.data());
      std::swap(data_, spare_);
    }
  }
}

std::span<const Complex> Fft::transform() {
  if (chirp_.empty()) {
    run_passes();
    return signal();
  }
  for (int64_t k = 0; k < length_; ++k) data_[k] = data_[k] * chirp_[k];
  std::ranges::fill(data_.subspan(length_), Complex{});
  run_passes();
  // Between two conjugations, the forward transform is the inverse one.
  for (size_t k = 0; k < data_.size(); ++k) data_[k] = conjugate(data_[k] * filter_[k]);
  run_passes();
  for (int64_t k = 0; k < length_; ++k) data_[k] = conjugate(data_[k]) * chirp_[k];
  return signal();
}

}  // namespace frit::ops
