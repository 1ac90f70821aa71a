#include "ops/winograd_accuracy.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace frit::ops {
namespace {

using Weights = std::span<const float>;

constexpr double kMaxError = 1e-4;
// On photographs, no result of ResNet-50 has a contrast above 8, and 1 in 500 has one above 4. The
// contrast is part of a kernel, so with only a few choices most layers share theirs.
constexpr std::array kContrasts{8.0, 4.0, 2.0};
// Within these ranges the transforms, and the sums between them, cannot overflow, and what they
// lose to underflow is far below the error that is allowed. An exact 0 loses nothing.
constexpr double kMinInput = 0x1p-24;
constexpr double kMaxInput = 0x1p64;
constexpr double kMinFilterSum = 0x1p-88;
constexpr double kMaxFilterSum = 0x1p32;

// A filter of whole numbers counts or takes differences, and one with no negative weight averages.
// Models rely on what the direct sum keeps for those: exact counts, exact zeros, and the sign.
bool looks_learned(Weights weights) {
  return std::ranges::any_of(weights, [](float weight) { return weight < 0; }) &&
         std::ranges::any_of(weights, [](float weight) { return weight != std::floor(weight); });
}

// Of one output channel's weights.
bool is_in_range(Weights weights) {
  double sum = 0;
  for (const float weight : weights) sum += std::abs(weight);
  return sum == 0 || (kMinFilterSum < sum && sum < kMaxFilterSum);
}

// A result's error, as a share of its filter's magnitudes times its window's largest input. Most of
// it comes from the additions that follow one another in the sum over the channels.
double relative_error(int64_t channels, double contrast) {
  // Tiles of 4 by 4 stay below these on 16 to 2,048 channels in the worst case that is known: a
  // filter of one tap, and an input that makes all the terms equal.
  constexpr double kErrorOfAddition = 3.5e-7;
  constexpr double kErrorOfContrast = 2e-7;
  const int64_t additions = std::min(channels, kChannelsInRun) + (channels / kChannelsInRun);
  return static_cast<double>(additions) * (kErrorOfAddition + (contrast * kErrorOfContrast));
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
  return exists(2) & exists(3) & !is_accurate;
}

}  // namespace

std::optional<double> allowed_contrast(const Constant& filter) {
  const Memory memory = filter.data();
  const Weights weights(reinterpret_cast<const float*>(memory.get()), filter.size());
  if (!looks_learned(weights)) return std::nullopt;
  const int64_t channels = filter.shape()[1];
  const size_t length = channels * kTaps * kTaps;
  for (size_t first = 0; first < weights.size(); first += length) {
    if (!is_in_range(weights.subspan(first, length))) return std::nullopt;
  }
  for (const double contrast : kContrasts) {
    if (relative_error(channels, contrast) <= kMaxError) return contrast;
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
