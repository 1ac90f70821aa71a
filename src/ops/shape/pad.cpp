// Padding, with a constant or with the data's own elements.
#include "ops/common.h"

namespace frit::ops {
namespace {

// Padding up to a multiple gives a formula of about this weight, which later reshapes need to see.
constexpr int64_t kMaxPaddedWeight = 8;

Type padded_type(const Inference& call) {
  Shape shape = call.shape(0);
  for (int axis = 0; axis < call.rank(0); ++axis) {
    shape[axis] =
        shape[axis] + call.attribute<Shape>("before")[axis] + call.attribute<Shape>("after")[axis];
    call.env().require(sym::at_least(shape[axis], 0), "to crop no more than its input has");
  }
  return {call.dtype(0), shape};
}

loop::Value padded_element(Element& e) {
  loop::Builder& builder = e.builder();
  loop::Value inside = builder.literal(Scalar::from_integer(DType::kBool, 1));
  Index source = e.index();
  for (int axis = 0; axis < e.rank(0); ++axis) {
    source[axis] = source[axis] - e.attribute<Shape>("before")[axis];
    inside = inside & builder.test(sym::at_least(source[axis], 0));
    inside = inside & builder.test(sym::less(source[axis], e.shape(0)[axis]));
  }
  const loop::Value fill = e.input(1);
  return select(inside, e.load(0, source, inside), fill);
}

Type extended_type(const Inference& call) {
  Type type = padded_type(call);
  for (int axis = 0; axis < call.rank(0); ++axis) {
    call.env().require(sym::at_least(call.shape(0)[axis], sym::min(type.shape[axis], 1)),
                       "at least one element to pad with");
  }
  return type;
}

// The element of an axis that stands at `position`, which may be any distance past either end.
Expr position_inside(std::string_view mode, const Expr& position, const Expr& size) {
  if (mode == "edge") return sym::clamp(position, 0, size - 1);
  if (mode == "wrap") return sym::mod(position, size);
  const Expr period = sym::max((size - 1) * 2, 1);
  const Expr phase = sym::mod(position, period);
  return sym::min(phase, period - phase);
}

loop::Value extended_element(Element& e) {
  Index source = e.index();
  for (int axis = 0; axis < e.rank(0); ++axis) {
    const Expr& before = e.attribute<Shape>("before")[axis];
    if (before == 0 && e.attribute<Shape>("after")[axis] == 0) continue;
    source[axis] =
        position_inside(e.attribute<std::string>("mode"), source[axis] - before, e.shape(0)[axis]);
  }
  return e.load(0, source);
}

// Crops first, so that only the elements that remain are repeated.
Handle extend(const Expansion& x, const Shape& before, const Shape& after) {
  const auto clamped = [&](const Shape& amounts, sym::AtomKind kind) {
    return map_to_vector(amounts, [&](const Expr& amount) {
      return x.env().facts().simplify(sym::apply(kind, amount, 0));
    });
  };
  const Handle cropped = pad(x.input(0), x.input(0).like(0), clamped(before, sym::AtomKind::kMin),
                             clamped(after, sym::AtomKind::kMin));
  return call("frit.Extend", {cropped},
              {{"mode", x.attribute<std::string>("mode")},
               {"before", clamped(before, sym::AtomKind::kMax)},
               {"after", clamped(after, sym::AtomKind::kMax)}});
}

Handle pad_by_operand(Expansion& x) {
  const auto& mode = x.attribute<std::string>("mode");
  if (mode != "constant" && mode != "reflect" && mode != "edge" && mode != "wrap") {
    x.invalid("has the unknown mode '" + mode + "'");
  }
  const std::vector<int> axes =
      x.axes(x.has(3) ? x.integers(3) : axis_range(0, x.rank(0)), x.rank(0));
  const Shape amounts = x.contents(1);
  if (amounts.size() != 2 * axes.size()) x.invalid("needs two pads for each axis");
  Shape before(x.rank(0));
  Shape after(x.rank(0));
  for (size_t i = 0; i < axes.size(); ++i) {
    before[axes[i]] = amounts[i];
    after[axes[i]] = amounts[axes.size() + i];
  }
  // Pads that a model computes from sizes have long formulas, which every later size would repeat.
  for (const int axis : axes) {
    const Expr size = x.shape(0)[axis] + before[axis] + after[axis];
    if (before[axis].constant() && after[axis].constant()) continue;
    if (x.env().facts().simplify(size).weight() <= kMaxPaddedWeight) continue;
    x.env().require(sym::at_least(size, 0), "to crop no more than its input has");
    after[axis] = x.env().abbreviate(size) - x.shape(0)[axis] - before[axis];
  }
  if (mode != "constant") return extend(x, before, after);
  const Handle fill = x.has(2) ? cast(scalar_input(x, 2), x.dtype(0)) : x.input(0).like(0);
  return pad(x.input(0), fill, before, after);
}

}  // namespace

void add_pad(Registry& registry) {
  registry.add(OpDef("frit.Surround", "Adds elements of a scalar fill before and after each axis.")
                   .input("data")
                   .input("fill")
                   .output("output")
                   .dtypes(kAnyType)
                   .required_attribute<Shape>("before")
                   .required_attribute<Shape>("after")
                   .trait(Trait::kView)
                   .trait(Trait::kKeepsAxes)
                   .detail([](const graph::Call&) { return "padded copy"; })
                   .shape(padded_type)
                   .lower(padded_element));
  registry.add(OpDef("frit.Extend", "Continues each axis with its own elements, in a mode of Pad.")
                   .input("data")
                   .output("output")
                   .dtypes(kAnyType)
                   .required_attribute<std::string>("mode")
                   .required_attribute<Shape>("before")
                   .required_attribute<Shape>("after")
                   .trait(Trait::kView)
                   .trait(Trait::kKeepsAxes)
                   .shape(extended_type)
                   .lower(extended_element));
  // constant_value may have any dtype, since the value of older opsets is float32 whatever the data
  // is.
  registry.add(OpDef("Pad", "Pads in mode constant, reflect, edge or wrap. A negative pad crops.")
                   .input("data")
                   .input("pads", kInt64Type)
                   .giving_sizes()
                   .optional_input("constant_value", kAnyType)
                   .like_first()
                   .optional_input("axes", kIndexTypes)
                   .giving_sizes()
                   .output("output")
                   .dtypes(kAnyType)
                   .attribute("mode", "constant")
                   .decompose(pad_by_operand));
}

}  // namespace frit::ops
