// Windows and filter banks. Both are worked out in float64, and are usually constants.
#include <numbers>

#include "ops/common.h"

namespace frit::ops {
namespace {

Handle real_iota(const Expansion& x, const Expr& size, int trailing = 0) {
  return cast(iota(x.builder(), size, trailing), DType::kFloat64);
}

Handle real_size(const Expansion& x, const Expr& size) {
  return size_value(x.builder(), size, DType::kFloat64);
}

OpDef with_output_dtype(OpDef op) {
  return op.output("output")
      .attribute("output_datatype", DType::kFloat32)
      .check([](const graph::Call& call) {
        if (call.attribute<DType>("output_datatype") != DType::kBool) return;
        call.invalid("needs an output_datatype that is a number");
      });
}

// The sum of weights[k] * cos(k * angle), as the angle goes once round. Added from the last term to
// the first, Blackman's window comes to exactly 0 at its start and 1 at its peak.
Handle cosine_sum(const Expansion& x, const Reals& weights) {
  const Expr size = size_input(x, 0);
  const Handle turns = real_iota(x, size) / real_size(x, x.flag("periodic") ? size : size - 1);
  Handle sum = turns.like(0);
  for (int k = count_of(weights) - 1; k > 0; --k) {
    const Handle angle = turns * turns.like(2 * std::numbers::pi * k);
    sum = sum + (call("Cos", {angle}) * turns.like(weights[k]));
  }
  return cast(sum + turns.like(weights[0]), x.attribute<DType>("output_datatype"));
}

OpDef window(std::string name, std::string summary) {
  return with_output_dtype(
             OpDef(std::move(name), std::move(summary)).input("size", kIndexTypes).giving_a_size())
      .attribute("periodic", 1);
}

OpDef window(std::string name, std::string summary, const Reals& weights) {
  return window(std::move(name), std::move(summary)).decompose([weights](Expansion& x) {
    return cosine_sum(x, weights);
  });
}

// The defaults are the fixed coefficients of opsets 17 to 28. The importer gives a newer file the
// defaults of its own opset.
OpDef hamming_window() {
  return window("HammingWindow",
                "One period of alpha - beta cos(t), by default (25 - 21 cos(t)) / 46.")
      .attribute("alpha", 25.0 / 46)
      .attribute("beta", 21.0 / 46)
      .decompose([](Expansion& x) {
        return cosine_sum(x, {x.attribute<double>("alpha"), -x.attribute<double>("beta")});
      });
}

enum MelOperand : uint8_t { kBands, kDftLength, kSampleRate, kLowest, kHighest };

// The mel scale is a multiple of log(1 + hertz / kMelCornerHertz).
constexpr double kMelCornerHertz = 700;

// The bins at which the bands begin, peak and end. As in ONNX's reference and in ONNX Runtime, the
// edges divide the range into as many steps as there are edges, and so stop one step short of the
// range's end.
Handle band_edges(const Expansion& x, const Expr& count, const Expr& dft_length) {
  const auto real_input = [&](int operand) {
    return cast(scalar_input(x, operand), DType::kFloat64);
  };
  const Handle progress = real_iota(x, count) / real_size(x, count);
  const Handle corner = progress.like(kMelCornerHertz);
  const Handle low = real_input(kLowest) + corner;
  const Handle high = real_input(kHighest) + corner;
  const Handle hertz = (low * call("Pow", {high / low, progress})) - corner;
  return call("Floor", {real_size(x, dft_length + 1) * hertz / real_input(kSampleRate)});
}

Handle mel_weights(Expansion& x) {
  const Expr bands = size_input(x, kBands);
  const Expr dft_length = size_input(x, kDftLength);
  const Handle edges = band_edges(x, bands + 2, dft_length);
  const Handle start = slice(edges, 0, 0, bands);
  const Handle peak = slice(edges, 0, 1, bands);
  const Handle end = slice(edges, 0, 2, bands);
  const Handle bin = real_iota(x, sym::floor_div(dft_length, 2) + 1, 1);
  const Handle foot = where(call("Less", {bin, peak}), start, end);
  const Handle is_inside = call("And", {call("Less", {start, bin}), call("Less", {bin, end})});
  const Handle slope = where(is_inside, (bin - foot) / (peak - foot), bin.like(0));
  const Handle weights = where(call("Equal", {bin, peak}), bin.like(1), slope);
  return cast(weights, x.attribute<DType>("output_datatype"));
}

OpDef mel_weight_matrix() {
  return with_output_dtype(
             OpDef("MelWeightMatrix", "Triangular bands on the mel scale, as [bins, bands].")
                 .input("num_mel_bins", kIndexTypes)
                 .giving_a_size()
                 .input("dft_length", kIndexTypes)
                 .giving_a_size()
                 .input("sample_rate", kIndexTypes)
                 .input("lower_edge_hertz", kFloatTypes)
                 .input("upper_edge_hertz", kFloatTypes))
      .decompose(mel_weights);
}

}  // namespace

void add_signal_windows(Registry& registry) {
  registry.add(window("HannWindow", "One period of 0.5 - 0.5 cos(t).", {0.5, -0.5}));
  registry.add(hamming_window());
  registry.add(window("BlackmanWindow", "One period of 0.42 - 0.5 cos(t) + 0.08 cos(2t).",
                      {0.42, -0.5, 0.08}));
  registry.add(mel_weight_matrix());
}

}  // namespace frit::ops
