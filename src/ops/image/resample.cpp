// Reading one axis at other coordinates. Two small tables say where each coordinate's *taps* start,
// and what each tap weighs. Past either end, an axis repeats the element there.

#include "ops/image/interpolation.h"

namespace frit::ops {
namespace {

// A cubic filter has this many taps, unless it is stretched.
constexpr int64_t kMaxWrittenOutTaps = 4;

int resampled_axis(const graph::Call& call) { return static_cast<int>(call.integer("axis")); }

const Expr& source_length(const graph::Call& call) { return call.attribute<Shape>("length")[0]; }

// The element `tap` places after the first one that the result's position reads.
loop::Value load_tap(Element& e, const Expr& tap, const Expr& taps) {
  const int axis = resampled_axis(e);
  const Expr size = e.shape(0)[axis];
  const Expr shifted = e.builder().bind(e.load(1, {e.index()[axis]}), size + (taps * 2));
  Index source = e.index();
  source[axis] = sym::clamp(shifted + tap - taps, 0, size - 1);
  return e.load(0, source);
}

loop::Value repeated_element(Element& e) {
  Index source = e.index();
  source[resampled_axis(e)] = sym::floor_div(source[resampled_axis(e)], e.integer("count"));
  return e.load(0, source);
}

loop::Value rounded(loop::Value coordinate, std::string_view mode) {
  if (mode == "ceil") return apply(Op::kCeil, coordinate);
  const loop::Value below = apply(Op::kFloor, coordinate);
  if (mode == "floor") return below;
  // Adding a half first would round the number just under a half up.
  const loop::Value fraction = coordinate - below;
  const loop::Value half = fraction.like(0.5);
  const loop::Value goes_up = mode == "round_prefer_ceil" ? half <= fraction : half < fraction;
  return below + cast(goes_up, below.type());
}

// The position of a coordinate's first tap, plus the number of taps. Beyond these bounds all the
// taps lie past an end anyway.
loop::Value first_tap(Element& e) {
  const Expr taps = e.attribute<Shape>("taps")[0];
  const loop::Value centre =
      cast(rounded(e.input(0), e.attribute<std::string>("rounding")), DType::kFloat64);
  const Expr shift = taps - sym::floor_div(taps - 1, 2);
  const loop::Value shifted = centre + cast(e.builder().index(shift), DType::kFloat64);
  return e.builder().index(nearest_inside(shifted, source_length(e) + (taps * 2)));
}

Interpolation stated_interpolation(const graph::Call& call) {
  return {call.attribute<std::string>("mode") == "cubic", call.attribute<double>("cubic_coeff_a")};
}

// The weight, or 0 if the position is outside the axis and such positions do not count.
loop::Value unless_excluded(Element& e, loop::Value weight, loop::Value position,
                            const Expr& size) {
  if (!e.flag("exclude_outside")) return weight;
  const loop::Value zero = position.like(0);
  const loop::Value has_begun = zero <= position;
  const loop::Value inside = has_begun & (position < cast(e.builder().index(size), zero.type()));
  return select(inside, weight, zero);
}

// The result is [coordinates, taps]. Tap t is the position floor(coordinate) + 1 - taps / 2 + t.
loop::Value stretched_weight(Element& e) {
  const Interpolation interpolation = stated_interpolation(e);
  const loop::Value coordinate = e.load(0, {e.index()[0]});
  const loop::Value below = apply(Op::kFloor, coordinate);
  const Expr step = e.index()[1] + 1 - sym::floor_div(e.result().shape[1], 2);
  const loop::Value position = below + cast(e.builder().index(step), below.type());
  const loop::Value apart = apply(Op::kAbs, position - coordinate);
  const loop::Value scaled = apart * e.load(1, {});
  const loop::Value distance = apply(Op::kMin, scaled, scaled.like(interpolation.radius()));
  return unless_excluded(e, interpolation.weight(distance), position, source_length(e));
}

// A weight of 0 leaves its element out, even an infinity. So a coordinate that falls on an element
// gives that element, which matters most on an axis that does not change.
loop::Value weighed_element(Element& e) {
  const Expr taps = e.shape(2)[1];
  const auto term = [&](const Index& tap) {
    const loop::Value element = load_tap(e, tap[0], taps);
    const loop::Value weight = e.load(2, {e.index()[resampled_axis(e)], tap[0]});
    const loop::Value product = element * weight;
    return select(equal(weight, weight.like(0)), weight.like(-0.0), product);
  };
  if (taps.constant().value_or(INT64_MAX) > kMaxWrittenOutTaps)
    return e.reduce(Op::kAdd, {taps}, term);
  loop::Value sum = term({0});
  for (int64_t tap = 1; tap < taps.offset(); ++tap) sum = sum + term({tap});
  return sum;
}

// A primitive whose second operand has the first tap of each position on the axis of its result.
OpDef at_taps(std::string name, std::string summary) {
  return OpDef(std::move(name), std::move(summary))
      .input("X")
      .input("first_taps", kInt64Type)
      .output("Y")
      .required_attribute<int64_t>("axis")
      .trait(Trait::kKeepsAxes)
      .trait(Trait::kResamples)
      .shape([](Inference& call) {
        return entries_type(call, resampled_axis(call), call.shape(1)[0]);
      });
}

OpDef with_filter_attributes(OpDef definition) {
  return definition.required_attribute<std::string>("mode")
      .required_attribute<double>("cubic_coeff_a")
      .required_attribute<int64_t>("exclude_outside");
}

}  // namespace

void add_resample(Registry& registry) {
  registry.add(OpDef("frit.RepeatEach", "Repeats each entry along an axis.")
                   .input("X")
                   .output("Y")
                   .required_attribute<int64_t>("axis")
                   .required_attribute<int64_t>("count")
                   .trait(Trait::kView)
                   .trait(Trait::kKeepsAxes)
                   .shape([](Inference& call) {
                     const int axis = resampled_axis(call);
                     return entries_type(call, axis, call.shape(0)[axis] * call.integer("count"));
                   })
                   .lower(repeated_element));
  registry.add(OpDef("frit.FirstTaps",
                     "Where the taps around each coordinate start, as frit.Weigh wants it.")
                   .input("coordinates")
                   .output("first_taps")
                   .dtypes(kFloatTypes)
                   .required_attribute<std::string>("rounding")
                   .required_attribute<Shape>("taps")
                   .required_attribute<Shape>("length")
                   .trait(Trait::kTabulated)
                   .shape([](Inference& call) { return Type{DType::kInt64, call.shape(0)}; })
                   .lower(first_tap));
  registry.add(with_filter_attributes(
                   OpDef("frit.TapWeights", "A filter's weights at distances times a scale."))
                   .input("coordinates")
                   .input("scale")
                   .output("weights")
                   .required_attribute<Shape>("length")
                   .required_attribute<Shape>("shape")
                   .trait(Trait::kTabulated)
                   .shape(shaped_by_attribute)
                   .lower(stretched_weight));
  registry.add(
      at_taps("frit.Nearest", "The entry at each position's one tap.").lower([](Element& e) {
        return load_tap(e, 0, 1);
      }));
  registry.add(at_taps("frit.Weigh", "Sums the entries at each position's taps by weights.")
                   .input("weights")
                   .lower(weighed_element));
}

}  // namespace frit::ops
