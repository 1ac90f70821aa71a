// Python's tests check Histc against its formula, with this machine's widest vectors. These tests
// check the portable code too.
#include "ops/reduce/histogram.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "support/guarded_buffer.h"
#include "support/random.h"

namespace frit::ops {
namespace {

constexpr std::array kCounted = {DType::kUInt8, DType::kInt8,    DType::kInt16,   DType::kInt32,
                                 DType::kInt64, DType::kFloat16, DType::kFloat32, DType::kFloat64};

Memory guarded(int64_t bytes) { return testing::guarded_buffer(bytes, testing::Guard::kAfter); }

// Random elements that end at a guard page.
struct Sample {
  Sample(DType dtype, int64_t count, testing::Random& random)
      : size(count),
        memory(guarded(count * dtype_size(dtype))),
        view{dtype, {&size, 1}, memory.get()} {
    for (int64_t i = 0; i < size; ++i) set(i, random.real(-120, 120));
  }

  void set(int64_t i, double value) const {
    Scalar::from_real(view.dtype, value).store(view.data, i);
  }

  int64_t size;
  Memory memory;
  View view;
};

class Histogram : public ::testing::TestWithParam<Vectors> {};

TEST_P(Histogram, CountsByTheFormula) {
  testing::Random random(1);
  for (const DType dtype : kCounted) {
    for (const int64_t bins : {1, 7, 100, 5000}) {
      const Sample x(dtype, random.between(100, 300), random);
      for (const double special : {NAN, INFINITY, -INFINITY, -50.0F, 100.0F}) {
        x.set(random.between(0, x.size - 1), special);
      }
      std::vector<int64_t> expected(bins);
      for (int64_t i = 0; i < x.size; ++i) {
        const double value = x.view.element(i).real();
        if (value >= -50 && value < 100) ++expected[std::floor((value + 50) * bins / 150)];
        if (value == 100) ++expected.back();
      }

      const Memory scratch = guarded(Tally::size_for(bins) * 8);
      const Tally tally(bins, reinterpret_cast<int64_t*>(scratch.get()));
      count_in_float64(x.view, {-50, 100}, tally, GetParam());
      std::vector<int64_t> counts(bins);
      tally.write_totals(counts);
      EXPECT_EQ(counts, expected) << dtype_name(dtype) << " in " << bins;
    }
  }
}

TEST_P(Histogram, FindsTheLeastAndTheGreatestElement) {
  testing::Random random(2);
  for (const DType dtype : kCounted) {
    for (const int64_t size : {1, 31, 32, 33, 200}) {
      const Sample x(dtype, size, random);
      std::vector<double> values;
      for (int64_t i = 0; i < size; ++i) values.push_back(x.view.element(i).real());
      const Range range = find_range(x.view, GetParam()).value();
      EXPECT_EQ(range.low, std::ranges::min(values)) << dtype_name(dtype);
      EXPECT_EQ(range.high, std::ranges::max(values)) << dtype_name(dtype);
    }
  }
}

TEST_P(Histogram, FindsNoRangeIfAnyElementIsNotFinite) {
  testing::Random random(3);
  for (const DType dtype : {DType::kFloat16, DType::kFloat32, DType::kFloat64}) {
    for (const double special : {NAN, -NAN, INFINITY, -INFINITY}) {
      for (const int64_t position : {0, 40, 69}) {
        const Sample x(dtype, 70, random);
        x.set(position, special);
        EXPECT_FALSE(find_range(x.view, GetParam())) << dtype_name(dtype) << " " << special;
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Vectors, Histogram,
                         ::testing::Values(Vectors::kPortable, Vectors::kWidest));

}  // namespace
}  // namespace frit::ops
