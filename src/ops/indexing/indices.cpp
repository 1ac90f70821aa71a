#include "ops/indexing/indices.h"

namespace frit::ops {

Expr read_position(Element& e, const Index& index, int axis) {
  const Expr size = e.shape(0)[axis];
  const loop::Value given = cast(e.load(1, index), DType::kInt64);
  const loop::Value zero = given.like(0);
  const loop::Value limit = e.builder().index(size);
  const loop::Value wrapped = given + limit;
  const loop::Value position = select(given < zero, wrapped, given);
  const loop::Value is_past_start = zero <= position;
  e.check(is_past_start & (position < limit), "has an index that is out of range");
  return e.builder().bind(position, size);
}

void check_element_indices(const Inference& call) {
  if (call.rank(1) != call.rank(0)) call.invalid("needs data and indices of one rank");
  const int picked = call.axis(call.integer("axis"), call.rank(0));
  for (int axis = 0; axis < call.rank(0); ++axis) {
    if (axis == picked) continue;
    call.env().require(sym::at_most(call.shape(1)[axis], call.shape(0)[axis]),
                       "indices no larger than its data on every other axis");
  }
}

int tuple_length(const Inference& call, int longest) {
  const Expr length = call.shape(1).back();
  call.env().require(sym::at_least(length, 1), "at least one index in each tuple");
  call.env().require(sym::at_most(length, longest), "no more indices in a tuple than it has axes");
  int found = 1;
  while (found < longest && !call.env().insist(sym::equal(length, found))) ++found;
  return found;
}

}  // namespace frit::ops
