// Reading at indices that are data.
#include "ops/common.h"

namespace frit::ops {
namespace {

Type gathered_type(const Inference& call) {
  const int axis = call.axis(call.integer("axis"), call.rank(0));
  const Shape picked = call.shape(1);
  Shape shape = call.shape(0);
  shape.insert(shape.erase(shape.begin() + axis), picked.begin(), picked.end());
  return {call.dtype(0), shape};
}

loop::Value gathered_element(Element& e) {
  const int axis = e.axis(e.integer("axis"), e.rank(0));
  Index index = e.index();
  const auto first = index.begin() + axis;
  const auto last = first + e.rank(1);

  const Expr size = e.shape(0)[axis];
  const loop::Value given = cast(e.load(1, {first, last}), DType::kInt64);
  const loop::Value zero = given.like(0);
  const loop::Value limit = e.builder().index(size);
  const loop::Value wrapped = given + limit;
  const loop::Value position = select(given < zero, wrapped, given);
  const loop::Value is_past_start = zero <= position;
  e.check(is_past_start & (position < limit), "has an index that is out of range");

  index.insert(index.erase(first, last), e.builder().bind(position, size));
  return e.load(0, index);
}

}  // namespace

void add_gather(Registry& registry) {
  registry.add(OpDef("Gather", "Picks entries along an axis. Negative indices count from the end.")
                   .input("data")
                   .input("indices", kIndexTypes)
                   .output("output")
                   .attribute("axis", 0)
                   .shape(gathered_type)
                   .lower(gathered_element));
}

}  // namespace frit::ops
