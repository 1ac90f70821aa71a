// Reading one axis at other coordinates. Past either end, an axis repeats the element there.

#include "ops/image/interpolation.h"

namespace frit::ops {
namespace {

int resampled_axis(const graph::Call& call) { return static_cast<int>(call.integer("axis")); }

// A primitive whose second operand has a coordinate for each position on the axis of its result.
OpDef at_coordinates(std::string name, std::string summary) {
  return OpDef(std::move(name), std::move(summary))
      .input("X")
      .input("coordinates", kFloatTypes)
      .output("Y")
      .required_attribute<int64_t>("axis")
      .trait(Trait::kKeepsAxes)
      .shape([](Inference& call) {
        return entries_type(call, resampled_axis(call), call.shape(1)[0]);
      });
}

loop::Value load_coordinate(Element& e) { return e.load(1, {e.index()[resampled_axis(e)]}); }

loop::Value load_at(Element& e, loop::Value position) {
  const int axis = resampled_axis(e);
  Index source = e.index();
  source[axis] = nearest_inside(position, e.shape(0)[axis]);
  return e.load(0, source);
}

loop::Value repeated_element(Element& e) {
  Index source = e.index();
  source[resampled_axis(e)] = sym::floor_div(source[resampled_axis(e)], e.integer("count"));
  return e.load(0, source);
}

loop::Value nearest_element(Element& e) {
  const auto& mode = e.attribute<std::string>("nearest_mode");
  const loop::Value coordinate = load_coordinate(e);
  if (mode == "ceil") return load_at(e, apply(Op::kCeil, coordinate));
  const loop::Value below = apply(Op::kFloor, coordinate);
  if (mode == "floor") return load_at(e, below);
  // Adding a half first would round the number just under a half up.
  const loop::Value fraction = coordinate - below;
  const loop::Value half = fraction.like(0.5);
  const loop::Value goes_up = mode == "round_prefer_ceil" ? half <= fraction : half < fraction;
  return load_at(e, below + cast(goes_up, below.type()));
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

loop::Value interpolated_element(Element& e) {
  const Interpolation interpolation = stated_interpolation(e);
  const loop::Value coordinate = load_coordinate(e);
  const loop::Value below = apply(Op::kFloor, coordinate);
  const loop::Value fraction = coordinate - below;
  const loop::Value zero = fraction.like(0);
  const loop::Value element_below = load_at(e, below);
  loop::Value sum = zero;
  loop::Value total = zero;
  for (int step = 1 - interpolation.radius(); step <= interpolation.radius(); ++step) {
    const loop::Value offset = zero.like(step);
    const loop::Value position = step == 0 ? below : below + offset;
    const loop::Value distance = step <= 0 ? fraction - offset : offset - fraction;
    const loop::Value weight =
        unless_excluded(e, interpolation.weight(distance), position, e.shape(0)[resampled_axis(e)]);
    sum = sum + (load_at(e, position) * weight);
    if (e.flag("exclude_outside")) total = total + weight;
  }
  if (e.flag("exclude_outside")) sum = sum / total;
  // A coordinate that falls on an element gives that element, even beside an infinity. This matters
  // most on an axis that does not change.
  return select(equal(fraction, zero), element_below, sum);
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
  return unless_excluded(e, interpolation.weight(distance), position,
                         e.attribute<Shape>("length")[0]);
}

loop::Value filtered_element(Element& e) {
  const Expr taps = e.shape(2)[1];
  return e.reduce(Op::kAdd, {taps}, [&](const Index& tap) {
    const loop::Value below = apply(Op::kFloor, load_coordinate(e));
    const loop::Value step = e.builder().index(tap[0] + 1 - sym::floor_div(taps, 2));
    const loop::Value element = load_at(e, below + cast(step, below.type()));
    const loop::Value weight = e.load(2, {e.index()[resampled_axis(e)], tap[0]});
    const loop::Value zero = weight.like(0);
    const loop::Value term = element * weight;
    return select(equal(weight, zero), zero, term);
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
  registry.add(at_coordinates("frit.Nearest", "The entry that each coordinate rounds to.")
                   .required_attribute<std::string>("nearest_mode")
                   .lower(nearest_element));
  registry.add(with_filter_attributes(
                   at_coordinates("frit.Interpolate", "Weighs the entries around each coordinate."))
                   .lower(interpolated_element));
  registry.add(with_filter_attributes(
                   OpDef("frit.StretchedWeights", "A filter's weights at distances times a scale."))
                   .input("coordinates")
                   .input("scale")
                   .output("weights")
                   .required_attribute<Shape>("length")
                   .required_attribute<Shape>("shape")
                   .shape(shaped_by_attribute)
                   .lower(stretched_weight));
  registry.add(at_coordinates("frit.Weigh", "Sums the entries around each coordinate by weights.")
                   .input("weights")
                   .lower(filtered_element));
}

}  // namespace frit::ops
