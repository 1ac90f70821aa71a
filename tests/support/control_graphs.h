// A model with every kind of step, for tests of what runs or stores whole programs.
#pragma once

#include "support/source_graph.h"
#include "support/test_graph.h"

namespace frit::testing {

/// Takes an int64 `count` and a float32 vector `x`. The graph doubles the vector `count` times in a
/// loop, negates it if its sum is positive, and gives the squares of its distinct elements, in the
/// order of those elements.
inline Values every_kind_of_step(SourceGraph& g) {
  const ValueId count = g.input("count", DType::kInt64, {});
  const ValueId x = g.input("x", DType::kFloat32, {"n"});
  const auto body = [](SourceGraph& inner, const Values& in) {
    return Values{inner.op("Add", {in[0], inner.integer(1)}), inner.op("Add", {in[1], in[1]})};
  };
  const auto test = [](SourceGraph& inner, const Values& in) {
    return Values{inner.op("Less", {in[0], in[2]})};
  };
  const ValueId doubled =
      g.control("frit.While", {g.integer(0), x}, {{2, {}, body}, {2, {count}, test}})[1];
  const auto applying = [&](std::string_view op) {
    return SourceGraph::Body{0, {doubled}, [op](SourceGraph& inner, const Values& in) {
                               return Values{inner.op(op, {in[0]})};
                             }};
  };
  const ValueId sum = g.op("ReduceSum", {doubled}, {{"keepdims", 0}});
  const ValueId zero = g.constant(scalar_tensor(Scalar::from_real(DType::kFloat32, 0)));
  const ValueId chosen =
      g.control("If", {g.op("Greater", {sum, zero})}, {applying("Identity"), applying("Neg")})[0];
  const ValueId distinct = g.op("Unique", {chosen});
  return {g.op("Mul", {distinct, distinct})};
}

inline std::vector<double> run_every_kind(jit::Module& model, int64_t count,
                                          const std::vector<double>& x) {
  return values_of(model.run({integer_tensor(count), tensor_of(DType::kFloat32, x)}).outputs[0]);
}

}  // namespace frit::testing
