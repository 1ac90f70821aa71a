// Histc is native because where an element is counted depends on its value, and because integers
// need 128-bit arithmetic. This file settles the range; histogram.h does the counting.

#include <cmath>

#include "base/fail.h"
#include "ops/common.h"
#include "ops/native.h"
#include "ops/reduce/histogram.h"

namespace frit::ops {
namespace {

Bound to_bound(Scalar number) {
  return is_float(number.dtype()) ? Bound{number.real()} : static_cast<Bound>(number.integer());
}

void check_attributes(const graph::Call& call) {
  const int64_t bins = call.integer("bins");
  if (bins < 1 || bins > sym::kMaxSize) {
    call.invalid(fmt::format("needs from 1 to {} bins, not {}", sym::kMaxSize, bins));
  }
  const Scalar min = call.number_attribute("min");
  const Scalar max = call.number_attribute("max");
  const auto refuse = [&](std::string_view need) {
    call.invalid(
        fmt::format("needs {}, but has min {} and max {}", need, min.to_string(), max.to_string()));
  };
  if (to_bound(min) == to_bound(max)) return;
  if (!std::isfinite(min.real()) || !std::isfinite(max.real())) refuse("a finite range");
  if (to_bound(min) > to_bound(max)) refuse("a min that is at most its max");
}

// Floats are binned in float64, and so are their bounds.
Bound round_for(const View& x, Bound bound) {
  return is_float(x.dtype) ? static_cast<double>(bound) : bound;
}

// Counts a tensor whose elements all have one value.
void count_alike(const View& x, Bound value, const Tally& tally) {
  if (is_float(x.dtype)) {
    const auto real = static_cast<double>(value);
    const Range widened{real - 1, real + 1};
    if (widened.low < value && value < widened.high) return count_in_float64(x, widened, tally);
  }
  // In exact arithmetic, the value is in the middle of its widened range. The middle bin is also
  // right where the ends do not fit in an int64, or would round back to the value.
  tally.counts()[tally.bins() / 2] = x.size();
}

void count(const View& x, Range range, const Tally& tally, const std::string& origin) {
  if (x.size() == 0) return;
  if (range.low == range.high) {
    const std::optional<Range> own = find_range(x);
    if (!own) {
      fail<InputError>(
          "node {} takes its range from its input x, which holds NaN or an infinity: give it a min "
          "and a max",
          origin);
    }
    range = *own;
  }
  if (range.low == range.high) return count_alike(x, range.low, tally);
  if (is_float(x.dtype)) return count_in_float64(x, range, tally);
  count_exactly(x, range, tally);
}

// The result is written last, so an error leaves the result alone, and the result may share the
// input's memory.
void run_histc(const exec::NativeCall& call) {
  const View& x = call.inputs[0];
  const View result = call.results[0]->view();
  const auto bound = [&](int input) {
    return round_for(x, to_bound(call.inputs[input].element(0)));
  };
  const Tally tally(result.size(), elements_at<int64_t>(call.scratch.view().data));
  count(x, {bound(1), bound(2)}, tally, call.origin);
  tally.write_totals({elements_at<int64_t>(result.data), static_cast<size_t>(result.size())});
}

graph::NativeUse histc(Expansion& x) {
  const int64_t bins = x.integer("bins");
  return {.operands = {x.input(0), x.number("min"), x.number("max")},
          .results = {Type{DType::kInt64, {bins}}},
          .scratch_bytes = Expr(Tally::size_for(bins)) * int64_t{sizeof(int64_t)}};
}

}  // namespace

void add_histc(Registry& registry) {
  registry.add(
      OpDef("frit.Histc", "Counts in equal bins over [min, max], by default the data's own range.")
          .input("x")
          .output("counts")
          .dtypes(kSignedTypes |
                  DTypeSet{DType::kUInt8, DType::kFloat16, DType::kFloat32, DType::kFloat64})
          .attribute("bins", 100)
          .number("min", 0)
          .number("max", 0)
          .trait(Trait::kPublished)
          .check(check_attributes)
          .native(histc, run_histc));
}

}  // namespace frit::ops
