#include "ops/common.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace frit::ops {

Shape broadcast_shape(const Inference& call) {
  Shape shape;
  for (int i = 0; i < call.operand_count(); ++i) shape = call.broadcast(shape, call.shape(i));
  return shape;
}

Type broadcast_operands(const Inference& call) {
  return {call.dtype(call.operand_count() - 1), broadcast_shape(call)};
}

Type shaped_by_attribute(const Inference& call) {
  return {call.dtype(0), call.attribute<Shape>("shape")};
}

Type entries_type(const Inference& call, std::optional<int> axis, const Expr& count) {
  Shape shape = axis ? call.shape(0) : Shape(1);
  shape[axis.value_or(0)] = count;
  return {call.dtype(0), shape};
}

std::optional<int> optional_axis(const Inference& call) {
  if (!call.has_attribute("axis")) return std::nullopt;
  return call.axis(call.integer("axis"), call.rank(0));
}

Attributes axis_attribute(std::optional<int> axis) {
  return axis ? Attributes{{"axis", int64_t{*axis}}} : Attributes();
}

OpDef unary(std::string name, std::string summary, DTypeSet dtypes) {
  return OpDef(std::move(name), std::move(summary))
      .input("X")
      .output("Y")
      .dtypes(dtypes)
      .trait(Trait::kKeepsAxes)
      .trait(Trait::kElementwise)
      .shape(broadcast_operands);
}

OpDef binary(std::string name, std::string summary, DTypeSet dtypes) {
  return OpDef(std::move(name), std::move(summary))
      .input("A")
      .input("B")
      .output("C")
      .dtypes(dtypes)
      .trait(Trait::kKeepsAxes)
      .trait(Trait::kElementwise)
      .shape(broadcast_operands);
}

graph::Lowering instruction(Op op) {
  return [op](Element& e) {
    const loop::Value first = e.input(0);
    return is_unary(op) ? apply(op, first) : apply(op, first, e.input(1));
  };
}

Handle cast(Handle x, DType dtype) {
  return x.dtype() == dtype ? x : call("Cast", {x}, {{"to", dtype}});
}

Handle reshape(Handle x, const Shape& shape) {
  return x.shape() == shape ? x : call("frit.Reinterpret", {x}, {{"shape", shape}});
}

Handle expand(Handle x, const Shape& shape) {
  return x.shape() == shape ? x : call("frit.Broadcast", {x}, {{"shape", shape}});
}

Handle transpose(Handle x, const Integers& permutation) {
  return std::ranges::is_sorted(permutation) ? x
                                             : call("frit.Permute", {x}, {{"perm", permutation}});
}

Handle pad(Handle x, Handle fill, const Shape& before, const Shape& after) {
  const Shape nothing(x.rank());
  if (before == nothing && after == nothing) return x;
  return call("frit.Surround", {x, fill}, {{"before", before}, {"after", after}});
}

Handle reduce(Handle x, std::string_view how, const Integers& axes) {
  return axes.empty() ? x : call("frit.Reduce", {x}, {{"how", std::string(how)}, {"axes", axes}});
}

Handle slice(Handle x, int axis, const Expr& start, const Expr& length) {
  Shape shape = x.shape();
  if (start == 0 && length == shape[axis]) return x;
  Shape starts(x.rank());
  starts[axis] = start;
  shape[axis] = length;
  return call("frit.Stride", {x},
              {{"starts", starts}, {"steps", Shape(x.rank(), 1)}, {"shape", shape}});
}

Handle with_axis(Handle x, int axis) {
  Shape shape = x.shape();
  shape.insert(shape.begin() + axis, 1);
  return reshape(x, shape);
}

Handle without_axis(Handle x, int axis) {
  Shape shape = x.shape();
  shape.erase(shape.begin() + axis);
  return reshape(x, shape);
}

Handle concat(const std::vector<Handle>& parts, int axis) {
  return parts.size() == 1 ? parts[0] : call("Concat", parts, {{"axis", int64_t{axis}}});
}

Handle where(Handle condition, Handle then, Handle otherwise) {
  return call("Where", {condition, then, otherwise});
}

Handle widen(Handle x) { return cast(x, arithmetic_type(x.dtype())); }

Handle iota(graph::Builder& builder, const Expr& size, int trailing) {
  Shape shape(1 + trailing, 1);
  shape[0] = size;
  return reshape(builder.call("frit.Iota", {}, {{"shape", Shape{size}}}), shape);
}

Handle size_value(graph::Builder& builder, const Expr& size, DType dtype) {
  return cast(builder.known(DType::kInt64, {}, {size}), dtype);
}

std::vector<Handle> call_all(std::string_view op, const std::vector<Handle>& inputs,
                             Attributes attributes, int result_count) {
  graph::Builder& builder = *inputs.front().builder;
  return builder.call({.op = builder.registry().find(op),
                       .inputs = map_to_vector(inputs, [](Handle input) { return input.id; }),
                       .outputs = std::vector<graph::ValueId>(result_count),
                       .attributes = std::move(attributes)});
}

Integers axis_range(int first, int end) {
  Integers axes;
  for (int axis = first; axis < end; ++axis) axes.push_back(axis);
  return axes;
}

}  // namespace frit::ops
