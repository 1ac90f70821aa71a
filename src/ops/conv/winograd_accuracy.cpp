#include "ops/conv/winograd_accuracy.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>

namespace frit::ops {
namespace {

using Weights = std::span<const float>;

constexpr double kMaxError = 1e-4;
// On photographs, no result of ResNet-50 has a contrast above 8, and 1 in 500 has a contrast above
// 4. The contrast is part of a kernel, so with only a few choices most layers share their kernels.
constexpr std::array kContrasts{8.0, 4.0, 2.0};
// Within these ranges the transforms, and the sums between them, cannot overflow, and what they
// lose to underflow is far below the error that is allowed. An exact 0 loses nothing.
constexpr double kMinInput = 0x1p-24;
constexpr double kMaxInput = 0x1p64;
constexpr double kMinFilterSum = 0x1p-88;
constexpr double kMaxFilterSum = 0x1p32;

// A filter of whole numbers counts or takes differences, and a filter with no negative weight
// averages. Models rely on what the direct sum keeps for such filters: exact counts, exact zeros,
// and the sign.
bool looks_learned(Weights weights) {
  return std::ranges::any_of(weights, [](float weight) { return weight < 0; }) &&
         std::ranges::any_of(weights, [](float weight) { return weight != std::floor(weight); });
}

// How much of the worst rounding error one output channel's weights give, from 0 to 1. The results
// at a tile's corners err most, and along each axis the tap that is nearest to that corner counts
// 2.5 times as much as the others. The share is infinite for weights that are out of range.
double error_share(Weights weights) {
  std::array<double, kTaps * kTaps> magnitudes{};
  for (size_t first = 0; first < weights.size(); first += magnitudes.size()) {
    for (size_t tap = 0; tap < magnitudes.size(); ++tap) {
      magnitudes[tap] += std::abs(weights[first + tap]);
    }
  }
  const double sum = std::accumulate(magnitudes.begin(), magnitudes.end(), 0.0);
  if (sum == 0) return 0;
  if (std::isnan(sum) || sum < kMinFilterSum || sum > kMaxFilterSum) return INFINITY;
  double worst = 0;
  for (const int corner : {0, 2, 6, 8}) {
    double error = 0;
    for (int tap = 0; tap < kTaps * kTaps; ++tap) {
      error += magnitudes[tap] * (tap / kTaps == corner / kTaps ? 1 : 0.4) *
               (tap % kTaps == corner % kTaps ? 1 : 0.4);
    }
    worst = std::max(worst, error);
  }
  return worst / sum;
}

// An addition rounds in proportion to the total so far. If one output channel's large weights come
// first, that total is large and steady, and all the later terms may round one way. The factor is
// how much such rounding can add to the error of even weights.
double front_loading_factor(Weights weights) {
  // Learned filters stay near this ratio, and a single large weight gives 1.8 or 1.9. With that
  // weight, a search found errors 4 times as large as with even weights, which the cube covers.
  constexpr double kOrdinaryRatio = 1.1;
  const auto channels = static_cast<int64_t>(weights.size()) / (kTaps * kTaps);
  // The sum of the totals after each addition, divided by the final total.
  const auto totals = [&](const auto& magnitude) {
    double run = 0;
    double finished = 0;
    double sum = 0;
    for (int64_t channel = 0; channel < channels; ++channel) {
      run += magnitude(channel);
      sum += run;
      if ((channel + 1) % kChannelsInRun != 0 && channel + 1 != channels) continue;
      finished += std::exchange(run, 0);
      sum += finished;
    }
    return finished > 0 ? sum / finished : 0;
  };
  const double own = totals([&](int64_t channel) {
    const Weights taps = weights.subspan(channel * kTaps * kTaps, kTaps * kTaps);
    return std::accumulate(taps.begin(), taps.end(), 0.0F,
                           [](float sum, float tap) { return sum + std::abs(tap); });
  });
  const double even = totals([](int64_t) { return 1.0; });
  return std::pow(std::max(1.0, own / even / kOrdinaryRatio), 3);
}

// A result's worst error, over its filter's magnitudes times its window's largest input. Most of
// the error comes from the additions that follow one another in the sum over the channels.
double worst_error(int64_t channels, int64_t side, double contrast) {
  // These constants lie just above the worst error that a search found in tiles of 4 by 4, with
  // even weights on one corner tap, and inputs that are tuned so that every addition rounds the
  // same way.
  constexpr double kErrorOfAddition = 5.9e-7;
  constexpr double kErrorOfContrast = 4.6e-7;
  constexpr int64_t kAdditionsOfTransforms = 12;
  // The transforms magnify an error by up to 16 in tiles of 2 by 2, and by 164 in tiles of 4 by 4.
  const double gain = side == 2 ? 16.0 / 164 : 1;
  const int64_t additions =
      std::min(channels, kChannelsInRun) + (channels / kChannelsInRun) + kAdditionsOfTransforms;
  return gain * static_cast<double>(additions) * (kErrorOfAddition + (contrast * kErrorOfContrast));
}

Type swamped_type(const Inference& call) {
  const Shape& result = call.attribute<Shape>("shape");
  const int64_t side = call.integer("side");
  return {DType::kBool, {result[0], 1, sym::align(result[2], side), sym::align(result[3], side)}};
}

// The operands hold the bits of the largest magnitude of each pixel and of each tile.
loop::Value swamped_element(Element& e) {
  const int64_t side = e.integer("side");
  const Index& at = e.index();
  std::optional<loop::Value> largest;
  for (int64_t tap = 0; tap < kTaps * kTaps; ++tap) {
    const loop::Value pixel = e.load(0, {at[0], 0, at[2] + (tap / kTaps), at[3] + (tap % kTaps)});
    largest = largest ? apply(Op::kMax, *largest, pixel) : pixel;
  }
  const loop::Value window = bit_cast(*largest, DType::kFloat32);
  const loop::Value tile =
      bit_cast(e.load(1, {at[0], 0, sym::floor_div(at[2], side), sym::floor_div(at[3], side)}),
               DType::kFloat32);
  const auto exists = [&](int axis) {
    return e.builder().test(sym::less(at[axis], e.attribute<Shape>("shape")[axis]));
  };
  const loop::Value has_ordinary_size =
      equal(tile, tile.like(0)) | ((tile.like(kMinInput) < tile) & (tile < tile.like(kMaxInput)));
  const loop::Value is_accurate =
      has_ordinary_size & (tile <= window * window.like(e.attribute<double>("contrast")));
  const loop::Value uses_tiles =
      e.builder().test(sym::equal(e.attribute<Shape>("uses_tiles")[0], 1));
  return exists(2) & exists(3) & !(is_accurate & uses_tiles);
}

}  // namespace

std::optional<double> allowed_contrast(const Constant& filter, int64_t side) {
  const Memory memory = filter.data();
  const Weights weights(reinterpret_cast<const float*>(memory.get()), filter.size());
  if (!looks_learned(weights)) return std::nullopt;
  const int64_t channels = filter.shape()[1];
  const size_t length = channels * kTaps * kTaps;
  double share = 0;
  for (size_t first = 0; first < weights.size(); first += length) {
    const Weights own = weights.subspan(first, length);
    share = std::max(share, error_share(own) * front_loading_factor(own));
  }
  for (const double contrast : kContrasts) {
    if (share * worst_error(channels, side, contrast) <= kMaxError) return contrast;
  }
  return std::nullopt;
}

Handle find_swamped(Handle padded, int64_t side, double contrast, const Shape& shape,
                    const Expr& uses_tiles) {
  const int64_t points = side + kTaps - 1;
  // As int32s, the bits of magnitudes are in the order of their values, with NaN last.
  const Handle bits = call("BitCast", {call("Abs", {padded})}, {{"to", DType::kInt32}});
  const Handle pixels = reduce(bits, "max", {1});
  const Handle tiles = call("frit.WindowMax", {pixels},
                            {{"kernel_shape", Integers{points, points}},
                             {"strides", Integers{side, side}},
                             {"dilations", Integers{1, 1}}});
  return call("frit.WinogradSwamped", {pixels, tiles},
              {{"side", side},
               {"contrast", contrast},
               {"shape", shape},
               {"uses_tiles", Shape{uses_tiles}}});
}

void add_winograd_accuracy(Registry& registry) {
  registry.add(OpDef("frit.WinogradSwamped", "Which results have too much contrast for a tile.")
                   .detail([](const graph::Call&) { return "Winograd's check"; })
                   .input("pixels")
                   .input("tiles")
                   .output("Y")
                   .dtypes(kInt32Type)
                   .required_attribute<int64_t>("side")
                   .required_attribute<double>("contrast")
                   .required_attribute<Shape>("shape")
                   .required_attribute<Shape>("uses_tiles")
                   .shape(swamped_type)
                   .lower(swamped_element));
}

}  // namespace frit::ops
