// Writing at indices that are data. Where two updates meet, they apply in row-major order.
#include <fmt/core.h>

#include "ops/conv/window.h"
#include "ops/indexing/indices.h"
#include "ops/indexing/scatter_mean.h"

namespace frit::ops {
namespace {

void check_reduction(const graph::Call& call) {
  check_choice(call, "reduction", {"none", "add", "mul", "max", "min", "mean"});
  if (call.attribute<std::string>("reduction") == "mean" && call.dtype(0) == DType::kBool) {
    call.invalid("cannot take the mean of bools");
  }
}

// What the element at `target` becomes.
loop::Value combined(Element& e, const Index& target, loop::Value update) {
  e.move_to(target);
  const auto& how = e.attribute<std::string>("reduction");
  if (how == "none") return update;
  const loop::Value before = e.current(target);
  if (update.type() == DType::kBool) {
    return how == "add" || how == "max" ? before | update : before & update;
  }
  if (how == "add") return before + update;
  if (how == "mul") return before * update;
  return apply(how == "max" ? Op::kMax : Op::kMin, before, update);
}

Type updated_type(const Inference& call, const Shape& updates) {
  if (call.rank(2) != count_of(updates)) {
    call.invalid(fmt::format("needs updates of rank {}", updates.size()));
  }
  for (int axis = 0; axis < call.rank(2); ++axis) {
    call.env().require(sym::equal(call.shape(2)[axis], updates[axis]), "an update for each index");
  }
  return {call.dtype(0), call.shape(0)};
}

OpDef scatter(std::string name, std::string summary) {
  return OpDef(std::move(name), std::move(summary))
      .input("data")
      .input("indices", kIndexTypes)
      .input("updates")
      .output("output")
      .dtypes(kAllTypes | kStringType)
      .check([](const graph::Call& call) {
        const bool combines =
            call.has_attribute("reduction") && call.attribute<std::string>("reduction") != "none";
        if (combines && call.dtype(0) == DType::kString) call.unsupported("combines strings");
      });
}

// A mean takes several scatters, and every other reduction is the primitive's own.
OpDef with_reduction(OpDef op, std::string_view primitive) {
  return op.attribute("reduction", "none")
      .check(check_reduction)
      .decompose([primitive](Expansion& x) {
        Attributes attributes = x.node().attributes;
        if (x.attribute<std::string>("reduction") != "mean") {
          return call(primitive, x.inputs(), attributes);
        }
        attributes["reduction"] = std::string("add");
        return scattered_mean(x.input(0), x.input(2), [&](Handle data, Handle updates) {
          return call(primitive, {data, x.input(1), updates}, attributes);
        });
      });
}

// Updates that differ on any axis but `axis` cannot meet, so only `axis` is taken in order.
loop::Value scattered_element(Element& e) {
  const int axis = e.axis(e.integer("axis"), e.rank(0));
  Shape others = e.shape(1);
  others[axis] = 1;
  auto [source, along] = e.update(others, {e.shape(1)[axis]});
  source[axis] = along[0];
  Index target = source;
  target[axis] = read_position(e, source, axis);
  return combined(e, target, e.load(2, source));
}

OpDef update_elements() {
  return scatter("frit.UpdateElements", "ScatterElements with any reduction but the mean.")
      .required_attribute<int64_t>("axis")
      .required_attribute<std::string>("reduction")
      .shape([](Inference& call) {
        check_element_indices(call);
        return updated_type(call, call.shape(1));
      })
      .lower(scattered_element);
}

// An empty tuple stands for the whole of the data.
int scattered_tuple_length(const Inference& call) {
  const sym::Condition has_indices = sym::at_least(call.shape(1).back(), 1);
  const std::optional<bool> answer = call.env().guard(has_indices);
  const bool is_empty = !(answer ? *answer : call.env().insist(has_indices));
  return is_empty ? 0 : tuple_length(call, call.rank(0));
}

Type scattered_slices_type(const Inference& call) {
  if (call.rank(0) == 0 || call.rank(1) == 0)
    call.invalid("cannot take scalars for data or indices");
  const Shape data = call.shape(0);
  Shape updates = call.shape(1);
  updates.pop_back();
  updates.insert(updates.end(), data.begin() + scattered_tuple_length(call), data.end());
  return updated_type(call, updates);
}

// The updates have first the axes that pick a tuple, which are taken in order, and then the axes of
// a slice.
loop::Value scattered_slice_element(Element& e) {
  const Shape updates = e.shape(2);
  const auto slice_begin = updates.begin() + (e.rank(1) - 1);
  const auto [in_slice, tuple] =
      e.update({slice_begin, updates.end()}, {updates.begin(), slice_begin});
  Index target;
  while (count_of(target) + count_of(in_slice) < e.rank(0)) {
    Index in_tuple = tuple;
    in_tuple.emplace_back(count_of(target));
    target.push_back(read_position(e, in_tuple, count_of(target)));
  }
  target.insert(target.end(), in_slice.begin(), in_slice.end());
  Index source = tuple;
  source.insert(source.end(), in_slice.begin(), in_slice.end());
  return combined(e, target, e.load(2, source));
}

// The shape that a MaxPool with these attributes would have made the input from.
Shape unpooled_shape(const Expansion& x) {
  const int spatial = x.rank(0) - 2;
  const Integers kernel = per_axis(x, "kernel_shape", spatial, 1);
  const Integers strides = per_axis(x, "strides", spatial, 1);
  const Integers pads = per_axis(x, "pads", 2 * kernel.size(), 0);
  Shape shape = x.shape(0);
  for (int axis = 0; axis < spatial; ++axis) {
    Expr& size = shape[axis + 2];
    size = sym::max(((size - 1) * strides[axis]) + kernel[axis] - pads[axis] - pads[spatial + axis],
                    0);
  }
  return shape;
}

// The indices count in the result, whose shape is output_shape if that operand is given.
Handle max_unpool(Expansion& x) {
  if (x.rank(0) < 3) x.invalid("needs an input of rank 3 or more");
  const Shape shape = x.has(2) ? x.sizes(2) : unpooled_shape(x);
  if (count_of(shape) != x.rank(0)) x.invalid("needs a size in output_shape for each axis");
  const auto flat = [](Handle tensor) { return reshape(tensor, {sym::product(tensor.shape())}); };
  const Handle zeros = expand(x.input(0).like(0), {sym::product(shape)});
  return reshape(call("ScatterElements", {zeros, flat(x.input(1)), flat(x.input(0))}), shape);
}

}  // namespace

void add_scatter(Registry& registry) {
  registry.add(update_elements());
  registry.add(
      with_reduction(scatter("ScatterElements", "Writes each update at its index along an axis.")
                         .attribute("axis", 0),
                     "frit.UpdateElements"));
  registry.add(scatter("Scatter", "The older name of ScatterElements.")
                   .trait(Trait::kForFiles)
                   .attribute("axis", 0)
                   .decompose([](Expansion& x) {
                     return call("ScatterElements", x.inputs(), {{"axis", x.integer("axis")}});
                   }));
  registry.add(with_reduction(
      scatter("ScatterND", "Writes a slice at each tuple along the last axis of the indices."),
      "frit.UpdateSlices"));
  registry.add(scatter("frit.UpdateSlices", "ScatterND with any reduction but the mean.")
                   .required_attribute<std::string>("reduction")
                   .shape(scattered_slices_type)
                   .lower(scattered_slice_element));
  registry.add(
      OpDef("MaxUnpool", "Puts the maxima of a MaxPool back at their indices, among zeros.")
          .input("X")
          .input("I", kInt64Type)
          .optional_input("output_shape", kInt64Type)
          .giving_sizes()
          .output("output")
          .dtypes(kFloatTypes)
          .required_attribute<Integers>("kernel_shape")
          .optional_attribute<Integers>("pads")
          .optional_attribute<Integers>("strides")
          .decompose(max_unpool));
}

}  // namespace frit::ops
