// Transposing and broadcasting.
#include <algorithm>

#include "ops/common.h"

namespace frit::ops {
namespace {

OpDef permute() {
  return OpDef("frit.Permute", "Axis i of the result is axis perm[i] of the data.")
      .input("data")
      .output("transposed")
      .dtypes(kAnyType)
      .required_attribute<Integers>("perm")
      .trait(Trait::kView)
      .trait(Trait::kPermutesAxes)
      .shape([](Inference& call) {
        const auto size_of = [&](int64_t axis) { return call.shape(0)[axis]; };
        return Type{call.dtype(0), map_to_vector(call.attribute<Integers>("perm"), size_of)};
      })
      .lower([](Element& e) {
        Index source(e.rank(0));
        for (int axis = 0; axis < e.rank(0); ++axis) {
          source[e.attribute<Integers>("perm")[axis]] = e.index()[axis];
        }
        return e.load(0, source);
      });
}

OpDef transpose_op() {
  return OpDef("Transpose", "Reorders the axes; by default, reverses them.")
      .trait(Trait::kRearranges)
      .input("data")
      .output("transposed")
      .dtypes(kAnyType)
      .optional_attribute<Integers>("perm")
      .decompose([](Expansion& x) {
        Integers order = axis_range(0, x.rank(0));
        std::ranges::reverse(order);
        if (x.has_attribute("perm")) order = x.attribute<Integers>("perm");
        if (count_of(order) != x.rank(0)) x.invalid("needs an entry in perm for each axis");
        const std::vector<int> axes = x.axes(order, x.rank(0));
        return transpose(x.input(0), {axes.begin(), axes.end()});
      });
}

OpDef broadcast() {
  return OpDef("frit.Broadcast", "Repeats the input to fill a shape that it broadcasts to.")
      .input("input")
      .output("output")
      .dtypes(kAnyType)
      .required_attribute<Shape>("shape")
      .trait(Trait::kView)
      .trait(Trait::kKeepsAxes)
      .shape(shaped_by_attribute)
      .lower([](Element& e) { return e.input(0); });
}

OpDef expand_op() {
  return OpDef("Expand", "Broadcasts the input against a shape.")
      .input("input")
      .input("shape", kInt64Type)
      .giving_sizes()
      .output("output")
      .dtypes(kAnyType)
      .decompose([](Expansion& x) {
        const Shape shape = x.sizes(1);
        return expand(x.input(0), x.broadcast(x.shape(0), shape));
      });
}

}  // namespace

void add_views(Registry& registry) {
  registry.add(permute());
  registry.add(transpose_op());
  registry.add(broadcast());
  registry.add(expand_op());
}

}  // namespace frit::ops
