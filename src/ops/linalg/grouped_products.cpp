#include "ops/linalg/grouped_products.h"

namespace frit::ops {
namespace {

enum GroupedOperand : uint8_t { kGroupedRows, kGroupedWeights, kGroupIndices, kGroupBias };

loop::Value grouped_element(Element& e) {
  const Index at = e.index();
  const Shape weights = e.shape(kGroupedWeights);
  return e.reduce(Op::kAdd, {weights.begin() + 2, weights.end()}, [&](const Index& position) {
    const loop::Value given = cast(e.load(kGroupIndices, {at[0], at[1]}), DType::kInt64);
    const loop::Value is_past_start = given.like(0) <= given;
    e.check(is_past_start & (given < e.builder().index(weights[0])),
            "has a group index that is out of range");
    return grouped_term(e, {at[0], at[1]}, {e.builder().bind(given, weights[0]), at[2]}, position);
  });
}

Handle grouped_matmul(Expansion& x) {
  const Handle input = ranked_input(x, kGroupedRows, 2);
  const Handle stack = ranked_input(x, kGroupedWeights, 3);
  const Handle weights = x.flag("transB") ? stack : transpose(stack, {0, 2, 1});
  const Shape shape = weights.shape();
  x.env().require(sym::equal(input.shape()[1], shape[2]), "inner sizes that agree");
  const Expr choices = ranked_input(x, kGroupIndices, 2).shape()[1];
  const Handle groups = shaped_input(x, kGroupIndices, {input.shape()[0], choices});

  Handle result = grouped_products(with_axis(input, 1), weights, groups);
  if (x.has(kGroupBias)) {
    const Handle bias = shaped_input(x, kGroupBias, {shape[0], shape[1]});
    result = result + widen(call("Gather", {bias, groups}));
  }
  return cast(result, input.dtype());
}

}  // namespace

Handle grouped_products(Handle rows, Handle weights, Handle groups) {
  Shape shape = rows.shape();
  shape[1] = groups.shape()[1];
  return call("frit.GroupedProducts", {expand(rows, shape), weights, groups});
}

Handle in_blocks_of_fields(Handle operand, const Expr& blocks, const Expr& bytes, int64_t fields) {
  const Shape shape = operand.shape();
  return transpose(reshape(operand, {shape[0], shape[1], blocks, bytes, fields}), {0, 1, 2, 4, 3});
}

loop::Value grouped_term(Element& e, Index row, Index column, const Index& position) {
  row.insert(row.end(), position.begin(), position.end());
  column.insert(column.end(), position.begin(), position.end());
  const loop::Value left = e.load(kGroupedRows, row);
  return left * e.load(kGroupedWeights, column);
}

void add_grouped_products(Registry& registry) {
  registry.add(OpDef("frit.GroupedProducts", "Multiplies each row by the matrix of its group.")
                   .input("rows")
                   .input("weights", kFloatTypes)
                   .input("groups", kIndexTypes)
                   .output("products")
                   .dtypes(kFloatTypes)
                   .shape([](Inference& call) {
                     Shape shape = call.shape(kGroupIndices);
                     shape.push_back(call.shape(kGroupedWeights)[1]);
                     return Type{compute_type(call.dtype(kGroupedRows)), shape};
                   })
                   .lower(grouped_element));
  registry.add(OpDef("GroupedMatMul", "Multiplies each row by each matrix that the row has chosen.")
                   .input("input")
                   .as_factor()
                   .input("weights")
                   .as_factor()
                   .input("group_indices", kIndexTypes)
                   .optional_input("bias")
                   .output("output")
                   .dtypes(kFloatTypes)
                   .attribute("transB", 0)
                   .decompose(grouped_matmul));
}

}  // namespace frit::ops
