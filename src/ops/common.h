// The vocabulary in which operators are written.
#pragma once

#include <string>
#include <string_view>

#include "base/ranges.h"
#include "graph/expansion.h"
#include "graph/lowering.h"
#include "ops/operands.h"
#include "ops/ops.h"

namespace frit::ops {

using graph::Attributes;
using graph::call;
using graph::Element;
using graph::Expansion;
using graph::Handle;
using graph::Index;
using graph::Inference;
using graph::Integers;
using graph::OpDef;
using graph::Reals;
using graph::Registry;
using graph::Shape;
using graph::Texts;
using graph::Trait;
using graph::Type;
using loop::Op;
using sym::Expr;

using Handles = std::vector<Handle>;

inline constexpr DTypeSet kInt32Type{DType::kInt32};
inline constexpr DTypeSet kInt64Type{DType::kInt64};
inline constexpr DTypeSet kFloat32Type{DType::kFloat32};

/// The broadcast shape of all the operands.
Shape broadcast_shape(const Inference& call);
/// A shape rule: the broadcast shape of all the operands, with the last operand's dtype.
Type broadcast_operands(const Inference& call);

/// A shape rule: the attribute "shape", with the first operand's dtype.
Type shaped_by_attribute(const Inference& call);
/// The first operand's type with `count` on the axis. With no axis, the type of a vector of `count`
/// elements.
Type entries_type(const Inference& call, std::optional<int> axis, const Expr& count);
/// The attribute "axis", if it is given, as an axis of the first operand.
std::optional<int> optional_axis(const Inference& call);

/// The attributes for a native kernel: "axis" with this value, or none if there is no axis.
Attributes axis_attribute(std::optional<int> axis);

/// Begin the definition of a primitive that works element by element, with broadcasting. The caller
/// adds the lowering.
OpDef unary(std::string name, std::string summary, DTypeSet dtypes);
OpDef binary(std::string name, std::string summary, DTypeSet dtypes);
/// The lowering that applies one instruction to the operands.
graph::Lowering instruction(Op op);

// Shorthands for decompositions. Each shorthand gives back its operand if there is nothing to do.
Handle cast(Handle x, DType dtype);
Handle reshape(Handle x, const Shape& shape);
Handle expand(Handle x, const Shape& shape);
Handle transpose(Handle x, const Integers& permutation);
/// A negative amount crops. `fill` is a scalar.
Handle pad(Handle x, Handle fill, const Shape& before, const Shape& after);
/// `how` is "sum", "prod", "mean", "max" or "min". The reduced axes stay, with size 1.
Handle reduce(Handle x, std::string_view how, const Integers& axes);

/// The `length` entries of the axis from `start` on, all of which must exist.
Handle slice(Handle x, int axis, const Expr& start, const Expr& length);
/// `with_axis` inserts an axis of size 1 at `axis`, and `without_axis` removes such an axis.
Handle with_axis(Handle x, int axis);
Handle without_axis(Handle x, int axis);
Handle concat(const std::vector<Handle>& parts, int axis);
Handle where(Handle condition, Handle then, Handle otherwise);
/// Casts `x` to the dtype in which arithmetic on `x` is done. Unless the graph is optimised, a
/// 16-bit value is rounded between any two calls, so a decomposition of several steps widens first
/// and casts back last.
Handle widen(Handle x);

/// The int64s 0, 1, ... below `size`, followed by `trailing` axes of size 1.
Handle iota(graph::Builder& builder, const Expr& size, int trailing = 0);
/// A size as a scalar.
Handle size_value(graph::Builder& builder, const Expr& size, DType dtype = DType::kInt64);
/// Calls an operator that has several results. A `Handle{}` is an input that is left out.
std::vector<Handle> call_all(std::string_view op, const std::vector<Handle>& inputs,
                             Attributes attributes, int result_count);

/// The axes first, first + 1, ... up to but without `end`.
Integers axis_range(int first, int end);

}  // namespace frit::ops
