// Joining tensors along an axis.
#include "ops/common.h"

namespace frit::ops {
namespace {

Type joined_type(const Inference& call) {
  const int joined = call.axis(call.integer("axis"), call.rank(0));
  Shape shape = call.shape(0);
  for (int i = 1; i < call.operand_count(); ++i) {
    if (call.rank(i) != call.rank(0)) call.invalid("needs inputs of one rank");
    for (int axis = 0; axis < call.rank(0); ++axis) {
      if (axis == joined) continue;
      call.env().require(sym::equal(shape[axis], call.shape(i)[axis]),
                         "inputs that agree on every other axis");
    }
    shape[joined] = shape[joined] + call.shape(i)[joined];
  }
  return {call.dtype(0), shape};
}

loop::Value joined_element(Element& e) {
  const int axis = e.axis(e.integer("axis"), e.rank(0));
  loop::Builder& builder = e.builder();
  loop::Value result = builder.literal(Scalar::from_integer(e.dtype(0), 0));
  Index index = e.index();
  for (int i = 0; i < e.operand_count(); ++i) {
    const Expr size = e.shape(i)[axis];
    const loop::Value has_begun = builder.test(sym::at_least(index[axis], 0));
    const loop::Value inside = has_begun & builder.test(sym::less(index[axis], size));
    result = select(inside, e.load(i, index, inside), result);
    index[axis] = index[axis] - size;
  }
  return result;
}

}  // namespace

void add_concat(Registry& registry) {
  registry.add(OpDef("Concat", "Joins the inputs along an axis.")
                   .variadic_input("inputs")
                   .output("concat_result")
                   .required_attribute<int64_t>("axis")
                   .trait(Trait::kView)
                   .trait(Trait::kKeepsAxes)
                   .shape(joined_type)
                   .lower(joined_element));
}

}  // namespace frit::ops
