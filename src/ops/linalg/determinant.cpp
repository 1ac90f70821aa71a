// The determinant. Det is native because each step of the elimination searches for a pivot, and the
// pivot decides which rows are swapped.
#include <algorithm>
#include <cmath>

#include "ops/common.h"
#include "ops/native.h"

namespace frit::ops {
namespace {

// A product with an exponent of its own, so that only the end result can overflow or vanish.
class WideProduct {
 public:
  void multiply(double factor) {
    int exponent = 0;
    fraction_ *= std::frexp(factor, &exponent);
    exponent_ += exponent;
    fraction_ = std::frexp(fraction_, &exponent);
    exponent_ += exponent;
  }

  double value() const { return std::scalbln(fraction_, exponent_); }

 private:
  double fraction_ = 1;
  int64_t exponent_ = 0;
};

// Gaussian elimination with partial pivoting, in place.
double eliminate(std::span<double> matrix, int64_t size, Poller& poller) {
  if (std::ranges::any_of(matrix, [](double entry) { return std::isnan(entry); })) return NAN;
  const auto row = [&](int64_t i) { return matrix.subspan(i * size, size); };
  WideProduct determinant;
  for (int64_t k = 0; k < size; ++k) {
    int64_t best = k;
    for (int64_t i = k + 1; i < size; ++i) {
      if (std::abs(row(i)[k]) > std::abs(row(best)[k])) best = i;
    }
    if (row(best)[k] == 0) return 0;
    if (best != k) std::ranges::swap_ranges(row(best), row(k));
    const std::span<double> pivot = row(k);
    determinant.multiply(best == k ? pivot[k] : -pivot[k]);
    for (int64_t i = k + 1; i < size; ++i) {
      poller.count_step();
      const std::span<double> below = row(i);
      const double factor = below[k] / pivot[k];
      for (int64_t j = k + 1; j < size; ++j) below[j] -= factor * pivot[j];
    }
  }
  return determinant.value();
}

void find_determinants(const exec::NativeCall& call) {
  const View& x = call.inputs[0];
  const View result = call.results[0]->view();
  const int64_t size = x.shape.back();
  const auto find_range = [&](int64_t begin, int64_t end, int worker) {
    const std::span matrix = scratch_of<double>(call, worker, size * size);
    Poller poller(call.cancellation);
    for (int64_t item = begin; item < end; ++item) {
      for (int64_t i = 0; i < size * size; ++i) {
        matrix[i] = x.element((item * size * size) + i).real();
      }
      Scalar::from_real(result.dtype, eliminate(matrix, size, poller)).store(result.data, item);
    }
  };
  call.parallel_for(result.size(), std::pow(size, 3), find_range);
}

graph::NativeUse determinant(Expansion& x) {
  if (x.rank(0) < 2) x.invalid("needs an input of rank 2 or more");
  Shape shape = x.shape(0);
  const Expr size = shape.back();
  x.env().require(sym::equal(shape[x.rank(0) - 2], size), "square matrices");
  shape.resize(x.rank(0) - 2);
  // An empty batch needs no room, however large its matrices are.
  const Expr entries = x.workers(sym::product(shape)) * size * size;
  return {.operands = {x.input(0)},
          .results = {Type{x.dtype(0), shape}},
          .scratch_bytes = entries * int64_t{sizeof(double)}};
}

}  // namespace

void add_determinant(Registry& registry) {
  registry.add(OpDef("Det", "The determinant of each square matrix on the last two axes.")
                   .input("X")
                   .output("Y")
                   .dtypes(kFloatTypes)
                   .native(determinant, find_determinants));
}

}  // namespace frit::ops
