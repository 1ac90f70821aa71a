#include "ops/winograd_accuracy.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

namespace frit::ops {
namespace {

using Weights = std::span<const float>;

constexpr int64_t kWindowPoints = kTaps * kTaps;
constexpr double kMaxError = 1e-4;
// On photographs, no result of ResNet-50 has a contrast above 8, and 1 in 500 has one above 4. The
// contrast is part of a kernel, so with only a few choices most layers share theirs.
constexpr std::array kContrasts{8.0, 4.0, 2.0};
// Below these the transforms, and the sums between them, cannot overflow.
constexpr double kMaxInput = 0x1p64;
constexpr double kMaxFilterSum = 0x1p32;

// A filter of whole numbers counts or takes differences, and one with no negative weight averages.
// Models rely on what the direct sum keeps for those: exact counts, exact zeros, and the sign.
bool looks_learned(Weights weights) {
  return std::ranges::any_of(weights, [](float weight) { return weight < 0; }) &&
         std::ranges::any_of(weights, [](float weight) { return weight != std::floor(weight); });
}

// The error of one output channel at a contrast of 1, as a share of its weights' magnitudes times
// the largest input. Most of it comes from the sum over the input channels, where each addition
// rounds in proportion to the total so far. That total is large if the weights do not cancel.
double relative_error(Weights weights) {
  // These are the worst that tiles of 4 by 4 showed on 16 to 512 channels, with filters of one tap
  // and with filters that repeat in every channel.
  constexpr double kRandomError = 7e-7;
  constexpr double kRepeatedError = 2e-7;
  // Weights that cancel less than this may be all alike. Their roundings then add up in a line.
  constexpr double kAlikeShare = 0.9;

  std::array<float, kWindowPoints> totals{};
  std::array<float, kWindowPoints> peaks{};
  std::array<float, kWindowPoints> magnitudes{};
  for (size_t first = 0; first < weights.size(); first += kWindowPoints) {
    for (size_t tap = 0; tap < kWindowPoints; ++tap) {
      totals[tap] += weights[first + tap];
      peaks[tap] = std::max(peaks[tap], std::abs(totals[tap]));
      magnitudes[tap] += std::abs(weights[first + tap]);
    }
  }
  const double magnitude = std::accumulate(magnitudes.begin(), magnitudes.end(), 0.0);
  if (magnitude == 0) return 0;
  if (std::isnan(magnitude) || magnitude > kMaxFilterSum) return INFINITY;
  const double share = std::accumulate(peaks.begin(), peaks.end(), 0.0) / magnitude;
  const double channels = static_cast<double>(weights.size()) / kWindowPoints;
  return (kRandomError * share * std::sqrt(channels)) +
         (share > kAlikeShare ? kRepeatedError * channels : 0);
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
  const loop::Value is_accurate = (tile <= window * window.like(e.attribute<double>("contrast"))) &
                                  (tile < tile.like(kMaxInput));
  return exists(2) & exists(3) & !is_accurate;
}

}  // namespace

std::optional<double> allowed_contrast(const Constant& filter) {
  const Memory memory = filter.data();
  const Weights weights(reinterpret_cast<const float*>(memory.get()), filter.size());
  if (!looks_learned(weights)) return std::nullopt;
  const size_t length = filter.shape()[1] * kWindowPoints;
  double error = 0;
  for (size_t first = 0; first < weights.size(); first += length) {
    error = std::max(error, relative_error(weights.subspan(first, length)));
  }
  for (const double contrast : kContrasts) {
    if (contrast * error <= kMaxError) return contrast;
  }
  return std::nullopt;
}

Handle find_swamped(Handle padded, int64_t side, double contrast, const Shape& shape) {
  const int64_t points = side + kTaps - 1;
  // As int32s, the bits of magnitudes are in the order of their values, with NaN last.
  const Handle bits = call("BitCast", {call("Abs", {padded})}, {{"to", DType::kInt32}});
  const Handle pixels = reduce(bits, "max", {1});
  const Handle tiles = call("frit.WindowMax", {pixels},
                            {{"kernel_shape", Integers{points, points}},
                             {"strides", Integers{side, side}},
                             {"dilations", Integers{1, 1}}});
  return call("frit.WinogradSwamped", {pixels, tiles},
              {{"side", side}, {"contrast", contrast}, {"shape", shape}});
}

void add_winograd_accuracy(Registry& registry) {
  registry.add(OpDef("frit.WinogradSwamped", "Which results have too much contrast for a tile.")
                   .input("pixels")
                   .input("tiles")
                   .output("Y")
                   .dtypes(kInt32Type)
                   .required_attribute<int64_t>("side")
                   .required_attribute<double>("contrast")
                   .required_attribute<Shape>("shape")
                   .shape(swamped_type)
                   .lower(swamped_element));
}

}  // namespace frit::ops
