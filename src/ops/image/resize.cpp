// Resize, one axis at a time. Sizes and coordinates are float32 arithmetic in the order that the
// specification gives, since the nearest element depends on how each step rounds. Where sizes are
// given, the scale is a ratio of whole numbers, and the nearest element is found exactly.
#include <cmath>

#include "ops/image/interpolation.h"

namespace frit::ops {
namespace {

constexpr int kRoi = 1;
constexpr int kScales = 2;
constexpr int kSizes = 3;

// A scale is taken for a plain fraction if it is whole when multiplied by this denominator. Such a
// scale times an image's size is exact in float32.
constexpr int64_t kDenominator = 256;

// Two whole numbers, as float64 scalars. float64 holds their sums and products exactly up to 2^53,
// and gives a whole number or a half for their quotient only if the exact quotient is that number.
struct Ratio {
  Handle numerator;
  Handle denominator;
};

// One axis to resize.
struct Change {
  int axis = 0;
  int entry = 0;  // the axis's place in roi, scales and sizes
  Expr from;
  Expr to;
  Handle scale;
  /// The scale as a number if it is known at compile time, and otherwise 0.
  double known_scale = 0;
  /// The scale as a ratio, where sizes are given.
  std::optional<Ratio> ratio;
};

const std::string& word(const graph::Call& call, std::string_view attribute) {
  return call.attribute<std::string>(attribute);
}

const std::string& transformation(const graph::Call& call) {
  return word(call, "coordinate_transformation_mode");
}

bool crops(const graph::Call& call) { return transformation(call) == "tf_crop_and_resize"; }
bool picks_nearest(const graph::Call& call) { return word(call, "mode") == "nearest"; }

void check_resize(const graph::Call& call) {
  check_choice(call, "mode", {"nearest", "linear", "cubic"});
  check_choice(call, "nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
  check_choice(call, "keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  check_choice(call, "coordinate_transformation_mode",
               {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"});
}

DType coordinate_type(const Expansion& x) {
  const bool is_wide = x.dtype(0) == DType::kFloat64 && !picks_nearest(x);
  return is_wide ? DType::kFloat64 : DType::kFloat32;
}

Handle real(const Expansion& x, const Expr& size) {
  return size_value(x.builder(), size, coordinate_type(x));
}

Handle whole(const Expansion& x, const Expr& size) {
  return size_value(x.builder(), size, DType::kFloat64);
}

// An operand's element, as a coordinate.
Handle entry(const Expansion& x, int operand, int position) {
  return cast(reshape(slice(x.input(operand), 0, position, 1), {}), coordinate_type(x));
}

// The formula of a scalar that follows from sizes and from operands that give sizes, for the
// compiler to work with.
loop::Value formula_of(Handle scalar) {
  const auto elements = scalar.builder->formulas().elements(scalar.id);
  if (!elements) throw graph::NeedsCut();
  return elements->front();
}

// Rounds down a length that is not negative.
Expr to_size(const Expansion& x, loop::Value length) {
  x.require(length <= length.like(sym::kMaxSize), "a scale that gives a possible size");
  return x.builder().formulas().size(cast(length, DType::kInt64));
}

void take_scales(const Expansion& x, std::vector<Change>& changes) {
  require_shape(x, kScales, {count_of(changes)});
  const std::vector<loop::Value> scales = x.formulas(kScales);
  for (Change& change : changes) {
    const loop::Value scale = scales[change.entry];
    x.require(scale.like(0) < scale, "scales greater than 0");
    if (scale.instruction().op == Op::kLiteral) {
      change.known_scale = scale.instruction().literal.real();
    }
    const double numerator = change.known_scale * kDenominator;
    if (numerator > 0 && numerator < sym::kMaxSize && numerator == std::floor(numerator)) {
      change.to = sym::floor_div(change.from * static_cast<int64_t>(numerator), kDenominator);
    } else {
      change.to = to_size(x, scale * cast(scale.builder->index(change.from), DType::kFloat32));
    }
    change.scale = entry(x, kScales, change.entry);
  }
}

// The whole number by which the size grows, if that number is known, or else 0.
double whole_ratio(const Expansion& x, const Change& change) {
  if (x.env().facts().proves(sym::equal(change.to, change.from))) return 1;
  if (change.from == 0) return 0;
  const sym::Division division = sym::divide_terms(change.to, change.from);
  return division.rest == 0 ? static_cast<double>(division.quotient.constant().value_or(0)) : 0;
}

// Gives every axis the least or the greatest of their scales, and rounds each length half up.
void keep_aspect_ratio(const Expansion& x, std::vector<Change>& changes,
                       std::string_view comparison) {
  Ratio best = *changes.front().ratio;
  for (const Change& change : std::span(changes).subspan(1)) {
    const auto [to, from] = *change.ratio;
    const Handle is_better = call(comparison, {to * best.denominator, best.numerator * from});
    best = {where(is_better, to, best.numerator), where(is_better, from, best.denominator)};
  }
  for (Change& change : changes) {
    change.ratio = best;
    change.known_scale = 0;
    const Handle length = best.numerator * whole(x, change.from) / best.denominator;
    change.to = to_size(x, formula_of(length + length.like(0.5)));
  }
}

void take_sizes(const Expansion& x, std::vector<Change>& changes) {
  require_shape(x, kSizes, {count_of(changes)});
  const Shape sizes = x.sizes(kSizes);
  for (Change& change : changes) {
    change.to = sizes[change.entry];
    // Exporters write a batch's size into `sizes` as a number, although the axis stays as it is.
    if (change.axis == 0 && x.rank(0) > 3) x.env().guard(sym::equal(change.to, change.from));
    change.known_scale = whole_ratio(x, change);
    change.ratio = {whole(x, change.to), whole(x, sym::max(change.from, 1))};
  }
  const std::string& policy = word(x, "keep_aspect_ratio_policy");
  if (policy != "stretch" && !changes.empty()) {
    keep_aspect_ratio(x, changes, policy == "not_larger" ? "Less" : "Greater");
  }
  for (Change& change : changes) {
    change.scale = cast(change.ratio->numerator / change.ratio->denominator, coordinate_type(x));
  }
}

// Files of opset 11 have to give scales, and give an empty tensor if they mean none.
bool is_given_sizes(const Expansion& x) {
  const auto is_absent = [&](int operand) {
    return !x.has(operand) || sym::product(x.shape(operand)) == 0;
  };
  if (is_absent(kScales) && is_absent(kSizes)) x.invalid("needs either scales or sizes");
  if (is_absent(kScales) || is_absent(kSizes)) return is_absent(kScales);
  const Expr scale_count = sym::product(x.shape(kScales));
  const Expr size_count = sym::product(x.shape(kSizes));
  x.env().require(sym::equal(sym::min(scale_count, size_count), 0), "scales or sizes, not both");
  return x.env().insist(sym::equal(scale_count, 0));
}

std::vector<Change> read_changes(const Expansion& x) {
  const Integers stated =
      x.has_attribute("axes") ? x.attribute<Integers>("axes") : axis_range(0, x.rank(0));
  std::vector<Change> changes;
  for (const int axis : x.axes(stated, x.rank(0))) {
    changes.push_back({.axis = axis, .entry = count_of(changes), .from = x.shape(0)[axis]});
  }
  if (is_given_sizes(x)) {
    take_sizes(x, changes);
  } else {
    take_scales(x, changes);
  }
  // Only on the innermost axis are neighbours gathered one by one. So that axis is resized when the
  // image has the fewest elements: last if the image is likely to shrink, and otherwise first.
  const auto shrinks = [](const Change& each) {
    if (each.known_scale > 0) return each.known_scale < 1;
    // An image of any size is as a rule brought down to the one size that a network takes.
    return each.to.constant() && each.from.constant().value_or(INT64_MAX) > each.to.offset();
  };
  std::ranges::sort(changes, {}, &Change::axis);
  if (!x.flag("antialias") && std::ranges::none_of(changes, shrinks)) std::ranges::reverse(changes);
  return changes;
}

// The start and the end of the region on this axis, as fractions of the axis.
std::pair<Handle, Handle> region(const Expansion& x, const Change& change) {
  const auto count = x.has_attribute("axes") ? count_of(x.attribute<Integers>("axes")) : x.rank(0);
  if (!x.has(kRoi) || sym::product(x.shape(kRoi)) == 0) return {real(x, 0), real(x, 1)};
  require_shape(x, kRoi, {2 * count});
  return {entry(x, kRoi, change.entry), entry(x, kRoi, count + change.entry)};
}

bool stays_alone(const Expansion& x, const Change& change) {
  if (change.known_scale != 1) return false;
  if (!crops(x)) return true;
  const auto is_number = [](Handle scalar, double number) {
    return scalar.value().constant && scalar.value().constant->element(0).real() == number;
  };
  const auto [start, end] = region(x, change);
  return is_number(start, 0) && is_number(end, 1);
}

// Whether the nearest element is plainly the position over a whole scale.
bool repeats(const Expansion& x, const Change& change) {
  const double scale = change.known_scale;
  if (!picks_nearest(x) || scale < 2 || scale != std::floor(scale)) return false;
  const std::string& how = transformation(x);
  const std::string& rounding = word(x, "nearest_mode");
  if (how == "asymmetric" || how == "tf_half_pixel_for_nn") return rounding == "floor";
  return how != "align_corners" && !crops(x) && rounding.starts_with("round");
}

// `source_coordinates` in float64, with each coordinate as one quotient of whole numbers. So a
// coordinate that is a whole number, or lies halfway between two, comes out exact.
Handle exact_coordinates(const Expansion& x, const Change& change) {
  const std::string& how = transformation(x);
  const auto [grown, original] = *change.ratio;
  const Handle position = cast(iota(x.builder(), change.to), DType::kFloat64);
  const Handle half = position.like(0.5);
  const Handle has_several = call("Greater", {whole(x, change.to), position.like(1)});
  const Handle steps = whole(x, sym::max(change.to - 1, 1));
  if (how == "asymmetric") return position * original / grown;
  if (how == "align_corners") return position * whole(x, change.from - 1) / steps;
  if (crops(x)) {
    // The region's ends round to float32 first, so that 0.1 times 5 becomes the exact half that the
    // model means.
    const auto [start, end] = region(x, change);
    const Handle first = cast(start * real(x, change.from - 1), DType::kFloat64);
    const Handle last = cast(end * real(x, change.from - 1), DType::kFloat64);
    return where(has_several, ((first * (steps - position)) + (last * position)) / steps,
                 half * (first + last));
  }
  Handle centre = (position + half) * original;
  if (how == "tf_half_pixel_for_nn") {
    return where(call("Equal", {grown, original}), position, centre / grown);
  }
  if (how == "half_pixel_symmetric") {
    centre = centre + (half * ((whole(x, change.from) * grown) - (whole(x, change.to) * original)));
  }
  const Handle coordinates = (centre - (half * grown)) / grown;
  return how == "pytorch_half_pixel" ? where(has_several, coordinates, half.like(0)) : coordinates;
}

// The coordinate in the input of each position of the result.
Handle source_coordinates(const Expansion& x, const Change& change) {
  if (change.ratio && picks_nearest(x)) return exact_coordinates(x, change);
  const std::string& how = transformation(x);
  const Handle position = cast(iota(x.builder(), change.to), coordinate_type(x));
  const Handle zero = position.like(0);
  const Handle half = position.like(0.5);
  const Handle one = position.like(1);
  const Handle length = real(x, change.to);
  const Handle last = real(x, change.from - 1);
  const Handle has_several = call("Greater", {length, one});
  if (how == "asymmetric") return position / change.scale;
  if (how == "align_corners") {
    return where(has_several, position * last / (length - one), zero);
  }
  if (crops(x)) {
    const auto [start, end] = region(x, change);
    return where(has_several, (start * last) + (position * (end - start) * last / (length - one)),
                 half * (start + end) * last);
  }
  const Handle centre = (position + half) / change.scale;
  if (how == "half_pixel") return centre - half;
  if (how == "pytorch_half_pixel") return where(has_several, centre - half, zero);
  if (how == "tf_half_pixel_for_nn") {
    return where(call("Equal", {change.scale, one}), position, centre);
  }
  const Handle from = real(x, change.from);
  const Handle offset = from * half * (one - (length / (change.scale * from)));
  // For half_pixel_symmetric alone, ONNX Runtime goes on in float64, and rounds once.
  const auto wide = [](Handle value) { return cast(value, DType::kFloat64); };
  return cast(wide(offset) + (wide(position + half) / wide(change.scale)) - wide(half),
              position.dtype());
}

Attributes filter_attributes(const Expansion& x, Attributes others) {
  for (const char* name : {"mode", "cubic_coeff_a", "exclude_outside"}) {
    others[name] = x.node().attributes.at(name);
  }
  return others;
}

// Gives the weights as [coordinates, taps]. Antialiasing stretches the filter by as much as the
// axis shrinks.
Handle tap_weights(const Expansion& x, const Change& change, Handle coordinates) {
  const Handle one = change.scale.like(1);
  const bool is_stretched = x.flag("antialias") && change.known_scale < 1;
  const int filter_radius = Interpolation{.is_cubic = word(x, "mode") == "cubic"}.radius();
  Expr radius = filter_radius;
  Handle scale = one;
  if (is_stretched) {
    const Handle is_empty = call("Less", {real(x, change.to), one});
    scale = where(is_empty, one, call("Min", {change.scale, one}));
    radius = to_size(x, formula_of(call("Ceil", {one.like(filter_radius) / scale})));
  }
  const Handle weights = call("frit.TapWeights", {coordinates, scale},
                              filter_attributes(x, {{"length", Shape{change.from}},
                                                    {"shape", Shape{change.to, radius * 2}}}));
  return is_stretched || x.flag("exclude_outside") ? weights / reduce(weights, "sum", {1})
                                                   : weights;
}

Handle resample(const Expansion& x, const Change& change, Handle data, Handle coordinates) {
  const Attributes along{{"axis", int64_t{change.axis}}};
  const auto first_taps = [&](const std::string& rounding, const Expr& taps) {
    return call("frit.FirstTaps", {coordinates},
                {{"rounding", rounding}, {"taps", Shape{taps}}, {"length", Shape{change.from}}});
  };
  if (picks_nearest(x))
    return call("frit.Nearest", {data, first_taps(word(x, "nearest_mode"), 1)}, along);
  const Handle weights = cast(tap_weights(x, change, coordinates), data.dtype());
  return call("frit.Weigh", {data, first_taps("floor", weights.shape()[1]), weights}, along);
}

// Whether each coordinate is within the input, shaped to broadcast along its axis.
Handle is_inside(const Expansion& x, const Change& change, Handle coordinates) {
  Shape shape(x.rank(0) - change.axis, 1);
  shape[0] = change.to;
  const Handle has_begun = call("GreaterOrEqual", {coordinates, coordinates.like(0)});
  const Handle goes_on = call(
      "LessOrEqual", {coordinates, size_value(x.builder(), change.from - 1, coordinates.dtype())});
  return reshape(call("And", {has_begun, goes_on}), shape);
}

Handle resize(Expansion& x) {
  const DType dtype = x.dtype(0);
  Handle data = picks_nearest(x) ? x.input(0) : cast(x.input(0), interpolation_type(dtype));
  std::vector<Handle> masks;
  for (const Change& change : read_changes(x)) {
    if (stays_alone(x, change)) continue;
    if (change.from == 1 && !crops(x)) {
      Shape shape = data.shape();
      shape[change.axis] = change.to;
      data = expand(data, shape);
      continue;
    }
    if (repeats(x, change)) {
      data = call(
          "frit.RepeatEach", {data},
          {{"axis", int64_t{change.axis}}, {"count", static_cast<int64_t>(change.known_scale)}});
      continue;
    }
    x.env().require(sym::at_least(change.from, sym::min(change.to, 1)),
                    "at least one element to resize");
    const Handle coordinates = source_coordinates(x, change);
    data = resample(x, change, data, coordinates);
    if (crops(x)) masks.push_back(is_inside(x, change, coordinates));
  }
  if (!picks_nearest(x)) data = from_interpolated(data, dtype);
  for (const Handle& mask : masks) {
    data = where(mask, data, data.like(x.attribute<double>("extrapolation_value")));
  }
  return data;
}

// Upsample's nearest element is the element below where an axis grows, and the element above where
// an axis shrinks.
Handle upsample(Expansion& x) {
  const auto resized = [&](Handle data, Handle scales, const char* nearest_mode) {
    return call("Resize", {data, Handle{}, scales},
                {{"mode", word(x, "mode")},
                 {"coordinate_transformation_mode", "asymmetric"},
                 {"nearest_mode", nearest_mode}});
  };
  require_shape(x, 1, {x.rank(0)});
  const Handle scales = x.input(1);
  if (!picks_nearest(x)) return resized(x.input(0), scales, "floor");
  const Handle shrunk = resized(x.input(0), call("Min", {scales, scales.like(1)}), "ceil");
  return resized(shrunk, call("Max", {scales, scales.like(1)}), "floor");
}

}  // namespace

void add_resize(Registry& registry) {
  registry.add(
      OpDef("Resize", "Resamples by scales or to sizes, in mode nearest, linear or cubic.")
          .check(check_resize)
          .input("X")
          .optional_input("roi", DTypeSet{DType::kFloat16, DType::kFloat32, DType::kFloat64})
          .optional_input("scales", DTypeSet{DType::kFloat32})
          .giving_sizes()
          .optional_input("sizes", kInt64Type)
          .giving_sizes()
          .output("Y")
          .attribute("mode", "nearest")
          .attribute("coordinate_transformation_mode", "half_pixel")
          .attribute("nearest_mode", "round_prefer_floor")
          .attribute("cubic_coeff_a", -0.75)
          .attribute("exclude_outside", 0)
          .attribute("extrapolation_value", 0.0)
          .attribute("antialias", 0)
          .attribute("keep_aspect_ratio_policy", "stretch")
          .optional_attribute<Integers>("axes")
          .detail([](const graph::Call& call) { return word(call, "mode"); })
          .decompose(resize));
  registry.add(
      OpDef("Upsample", "Resize as it was until opset 10, in mode nearest or linear.")
          .trait(Trait::kForFiles)
          .check([](const graph::Call& call) { check_choice(call, "mode", {"nearest", "linear"}); })
          .input("X")
          .input("scales", DTypeSet{DType::kFloat32})
          .giving_sizes()
          .output("Y")
          .attribute("mode", "nearest")
          .decompose(upsample));
}

}  // namespace frit::ops
