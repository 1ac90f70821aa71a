// Joining tensors along an axis.
#include "ops/common.h"

namespace frit::ops {
namespace {

// A start that adds up more than this many sizes gets a symbol. Otherwise the formulas for n parts
// of unknown size have n^2 terms between them, and LLVM takes minutes over a hundred parts.
constexpr int kMostTerms = 6;

Handle concatenate(Expansion& x) {
  const int joined = x.axis(x.integer("axis"), x.rank(0));
  Shape starts;
  Expr end;
  for (int i = 0; i < x.operand_count(); ++i) {
    if (x.rank(i) != x.rank(0)) x.invalid("needs inputs of one rank");
    for (int axis = 0; axis < x.rank(0); ++axis) {
      if (axis == joined) continue;
      x.env().require(sym::equal(x.shape(0)[axis], x.shape(i)[axis]),
                      "inputs that agree on every other axis");
    }
    starts.push_back(count_of(end.terms()) > kMostTerms ? x.env().abbreviate(end) : end);
    end = starts.back() + x.shape(i)[joined];
  }
  Shape shape = x.shape(0);
  shape[joined] = end;
  return call("frit.Join", x.inputs(),
              {{"axis", int64_t{joined}}, {"starts", starts}, {"shape", shape}});
}

loop::Value joined_element(Element& e) {
  const int64_t axis = e.integer("axis");
  loop::Builder& builder = e.builder();
  loop::Value result = builder.literal(Scalar::from_integer(e.dtype(0), 0));
  Index index = e.index();
  for (int i = 0; i < e.operand_count(); ++i) {
    const Expr size = e.shape(i)[axis];
    index[axis] = e.index()[axis] - e.attribute<Shape>("starts")[i];
    const loop::Value has_begun = builder.test(sym::at_least(index[axis], 0));
    const loop::Value inside = has_begun & builder.test(sym::less(index[axis], size));
    result = select(inside, e.load(i, index, inside), result);
  }
  return result;
}

}  // namespace

void add_concat(Registry& registry) {
  registry.add(OpDef("frit.Join", "The inputs, each from its start on an axis.")
                   .variadic_input("inputs")
                   .output("joined")
                   .dtypes(kAnyType)
                   .required_attribute<int64_t>("axis")
                   .required_attribute<Shape>("starts")
                   .required_attribute<Shape>("shape")
                   .trait(Trait::kView)
                   .trait(Trait::kKeepsAxes)
                   .trait(Trait::kConcatenates)
                   .shape(shaped_by_attribute)
                   .lower(joined_element));
  registry.add(OpDef("Concat", "Joins the inputs along an axis.")
                   .variadic_input("inputs")
                   .output("concat_result")
                   .dtypes(kAnyType)
                   .required_attribute<int64_t>("axis")
                   .trait(Trait::kAssociative)
                   .decompose(concatenate));
}

}  // namespace frit::ops
