// Writing new entries into a cache for attention, at a place of its own for each of the batch.
#include "ops/common.h"

namespace frit::ops {
namespace {

int sequence_axis(const graph::Call& call) { return call.axis(call.integer("axis"), call.rank(0)); }

bool has_mode(const graph::Call& call, std::string_view mode) {
  return call.attribute<std::string>("mode") == mode;
}

void check_mode(const graph::Call& call) { check_choice(call, "mode", {"linear", "circular"}); }

Type cache_type(const Inference& call) {
  const int written = sequence_axis(call);
  Shape cache = call.shape(0);
  if (call.has_attribute("used_length")) {
    cache[written] = sym::max(call.attribute<Shape>("used_length")[0], cache[written]);
  }
  if (written == 0) call.invalid("cannot write along its batch axis");
  if (call.rank(1) != call.rank(0)) call.invalid("needs a cache and an update of one rank");
  for (int axis = 0; axis < call.rank(0); ++axis) {
    const Expr size = call.shape(1)[axis];
    call.env().require(
        axis == written ? sym::at_most(size, cache[axis]) : sym::equal(size, cache[axis]),
        "an update that fits its cache");
  }
  return {call.dtype(0), cache};
}

// Each element of the cache finds out whether the update covers it, so nothing is scattered.
loop::Value cache_element(Element& e) {
  const int axis = sequence_axis(e);
  loop::Builder& builder = e.builder();
  const loop::Value capacity = builder.index(sym::max(e.result().shape[axis], 1));
  const loop::Value length = builder.index(e.shape(1)[axis]);
  const loop::Value zero = length.like(0);
  const loop::Value start = e.load(2, {e.index()[0]});
  const loop::Value position = builder.index(e.index()[axis]);
  loop::Value offset = position - start;
  if (has_mode(e, "circular")) {
    const auto wrapped = [&](loop::Value x) { return select(x < zero, x + capacity, x); };
    offset = wrapped(position - wrapped(start - (start / capacity * capacity)));
  } else {
    const loop::Value is_past_start = zero <= start;
    e.check(is_past_start & (start <= capacity - length), "writes outside its cache");
  }
  const loop::Value has_begun = zero <= offset;
  const loop::Value is_new = has_begun & (offset < length);
  Index source = e.index();
  source[axis] = builder.bind(select(is_new, offset, zero), sym::max(e.shape(1)[axis], 1));
  const loop::Value fresh = e.load(1, source, is_new);
  if (!has_mode(e, "truncating")) return select(is_new, fresh, e.load(0, e.index()));
  const loop::Value is_before = offset < zero;
  const loop::Value is_kept =
      is_before & builder.test(sym::less(e.index()[axis], e.shape(0)[axis]));
  const loop::Value kept = e.load(0, e.index(), is_kept);
  return select(is_new, fresh, select(is_kept, kept, fresh.like(0)));
}

Handle tensor_scatter(Expansion& x) {
  const int64_t axis = sequence_axis(x);
  const Shape batch{x.shape(0)[0]};
  const Handle starts =
      x.has(2) ? shaped_input(x, 2, batch) : expand(size_value(x.builder(), 0), batch);
  return call("frit.WriteCache", {x.input(0), x.input(1), starts},
              {{"axis", axis}, {"mode", x.attribute<std::string>("mode")}});
}

}  // namespace

void add_tensor_scatter(Registry& registry) {
  registry.add(OpDef("frit.WriteCache", "The cache, with the update written from each start.")
                   .input("cache")
                   .input("update")
                   .input("starts", kInt64Type)
                   .output("written")
                   .dtypes(kAnyType)
                   .required_attribute<int64_t>("axis")
                   .attribute("mode", "linear")
                   .optional_attribute<Shape>("used_length")
                   .trait(Trait::kWritesCache)
                   .shape(cache_type)
                   .lower(cache_element));
  registry.add(OpDef("TensorScatter", "The cache, with the update written along an axis.")
                   .input("past_cache")
                   .input("update")
                   .optional_input("write_indices", kInt64Type)
                   .output("present_cache")
                   .dtypes(kAnyType)
                   .attribute("axis", -2)
                   .attribute("mode", "linear")
                   .check(check_mode)
                   .decompose(tensor_scatter));
}

}  // namespace frit::ops
