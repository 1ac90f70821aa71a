// Reading at indices that are data.
#include <algorithm>

#include "ops/indexing/indices.h"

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
  const Expr position = read_position(e, {first, last}, axis);
  index.insert(index.erase(first, last), position);
  return e.load(0, index);
}

OpDef gather_elements() {
  return OpDef("GatherElements", "Picks an element along an axis for each element of the indices.")
      .input("data")
      .input("indices", kIndexTypes)
      .output("output")
      .dtypes(kAnyType)
      .attribute("axis", 0)
      .shape([](Inference& call) {
        check_element_indices(call);
        return Type{call.dtype(0), call.shape(1)};
      })
      .lower([](Element& e) {
        const int axis = e.axis(e.integer("axis"), e.rank(0));
        Index source = e.index();
        source[axis] = read_position(e, e.index(), axis);
        return e.load(0, source);
      });
}

Type sliced_type(const Inference& call) {
  if (call.integer("batch_dims") < 0 ||
      call.integer("batch_dims") >= std::min(call.rank(0), call.rank(1))) {
    call.invalid("needs a batch_dims from 0 up to less than the rank of each input");
  }
  const auto batches = static_cast<int>(call.integer("batch_dims"));
  const Shape data = call.shape(0);
  Shape shape = call.shape(1);
  for (int axis = 0; axis < batches; ++axis) {
    call.env().require(sym::equal(shape[axis], data[axis]), "inputs that agree on its batch axes");
  }
  shape.pop_back();
  const int indexed = batches + tuple_length(call, call.rank(0) - batches);
  shape.insert(shape.end(), data.begin() + indexed, data.end());
  return {call.dtype(0), shape};
}

// The result has first the axes that pick a tuple, starting with the batch axes, and then the axes
// of a slice.
loop::Value sliced_element(Element& e) {
  const auto slice = e.index().begin() + (e.rank(1) - 1);
  const auto indexed_end = e.rank(0) - (e.index().end() - slice);
  Index source(e.index().begin(), e.index().begin() + e.integer("batch_dims"));
  Index in_tuple(e.index().begin(), slice);
  in_tuple.emplace_back(0);
  while (count_of(source) < indexed_end) {
    source.push_back(read_position(e, in_tuple, count_of(source)));
    in_tuple.back() = in_tuple.back() + 1;
  }
  source.insert(source.end(), slice, e.index().end());
  return e.load(0, source);
}

}  // namespace

void add_gather(Registry& registry) {
  registry.add(OpDef("Gather", "Picks entries along an axis. Negative indices count from the end.")
                   .input("data")
                   .input("indices", kIndexTypes)
                   .output("output")
                   .dtypes(kAnyType)
                   .attribute("axis", 0)
                   .shape(gathered_type)
                   .lower(gathered_element));
  registry.add(gather_elements());
  registry.add(OpDef("GatherND", "Picks a slice for each tuple along the last axis of the indices.")
                   .input("data")
                   .input("indices", kIndexTypes)
                   .output("output")
                   .dtypes(kAnyType)
                   .attribute("batch_dims", 0)
                   .shape(sliced_type)
                   .lower(sliced_element));
}

}  // namespace frit::ops
