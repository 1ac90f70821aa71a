// Padding with a constant.
#include "ops/common.h"

namespace frit::ops {
namespace {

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

Handle pad_by_operand(Expansion& x) {
  const auto& mode = x.attribute<std::string>("mode");
  if (mode != "constant") x.unsupported("pads in mode '" + mode + "'");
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
  const Handle fill = x.has(2) ? cast(scalar_input(x, 2), x.dtype(0)) : x.input(0).like(0);
  return pad(x.input(0), fill, before, after);
}

}  // namespace

void add_pad(Registry& registry) {
  registry.add(OpDef("frit.Surround", "Adds elements of a scalar fill before and after each axis.")
                   .input("data")
                   .input("fill")
                   .output("output")
                   .required_attribute<Shape>("before")
                   .required_attribute<Shape>("after")
                   .trait(Trait::kView)
                   .trait(Trait::kKeepsAxes)
                   .shape(padded_type)
                   .lower(padded_element));
  // The value may have any dtype, since that of older opsets is float32 whatever the data is.
  registry.add(OpDef("Pad", "Pads with a constant, or crops where a pad is negative.")
                   .input("data")
                   .input("pads", kInt64Type)
                   .optional_input("constant_value", kAllTypes)
                   .optional_input("axes", kIndexTypes)
                   .output("output")
                   .attribute("mode", "constant")
                   .decompose(pad_by_operand));
}

}  // namespace frit::ops
