#include "ops/ml/vocabulary.h"

#include <fmt/core.h>

#include <array>
#include <numbers>

namespace frit::ops {
namespace {

constexpr auto kTransformNames =
    std::to_array<std::string_view>({"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"});

// A score this near 0 stands for a class that has none, and gets no share.
Handle softmax_of_nonzero(Handle scores) {
  const Handle is_zero = call("LessOrEqual", {call("Abs", {scores}), scores.like(1e-7)});
  const Handle shares = call("Softmax", {where(is_zero, scores.like(-INFINITY), scores)});
  return where(is_zero, scores.like(0), shares);
}

// The quantile of the normal distribution, by Winitzki's approximation of the inverse of erf. The
// approximation is good to 2 parts in 1,000, and is what ONNX Runtime and ONNX's own evaluator
// give.
Handle probit(Handle p) {
  constexpr double kShape = 0.147;
  const Handle x = (p * p.like(2)) - p.like(1);
  const Handle logarithm = call("Log", {(p.like(1) - x) * (p.like(1) + x)});
  const Handle middle = p.like(2 / (std::numbers::pi * kShape)) + (logarithm * p.like(0.5));
  const Handle square = call("Sqrt", {(middle * middle) - (logarithm / p.like(kShape))}) - middle;
  return call("Sign", {x}) * call("Sqrt", {call("Max", {square, p.like(0)}) * p.like(2)});
}

}  // namespace

OpDef ml_operator(const std::string& name, std::string summary) {
  return OpDef("ai.onnx.ml." + name, std::move(summary))
      .input("X")
      .dtypes(kFeatureTypes)
      .trait(Trait::kForFiles);
}

Handle feature_rows(const Expansion& call, DType dtype) {
  if (call.rank(0) != 1 && call.rank(0) != 2)
    call.invalid("needs a vector or a matrix of features");
  const Handle x = cast(call.input(0), dtype);
  return x.rank() == 1 ? with_axis(x, 0) : x;
}

Handle rows_like(const Expansion& call, Handle vectors) {
  const Handle rows = feature_rows(call, DType::kFloat32);
  call.env().require(sym::equal(rows.shape()[1], vectors.shape()[1]),
                     "as many features as its model has");
  return rows;
}

Handle row_products(const Expansion& call, Handle vectors) {
  return graph::call("MatMul", {rows_like(call, vectors), transpose(vectors, {1, 0})});
}

Handle squared_distances(Handle rows, Handle vectors) {
  const Handle differences = with_axis(rows, 2) - transpose(vectors, {1, 0});
  return without_axis(reduce(differences * differences, "sum", {1}), 1);
}

Handle listed(const Expansion& call, std::string_view name) {
  return call.builder().constant(one_of_attributes(call, {name}));
}

Handle listed_rows(const Expansion& call, std::string_view name, int64_t rows) {
  const Handle elements = listed(call, name);
  const int64_t count = elements.shape()[0].offset();
  if (rows < 1 || count % rows != 0)
    call.invalid(fmt::format("has {} {}, which do not make {} rows", count, name, rows));
  return reshape(elements, {rows, count / rows});
}

Handle per_feature(const Expansion& call, std::string_view name, Handle x) {
  const Handle elements = cast(listed(call, name), x.dtype());
  if (elements.shape()[0] == 1) return reshape(elements, {});
  call.env().require(sym::equal(x.rank() == 0 ? 1 : x.shape().back(), elements.shape()[0]),
                     fmt::format("as many columns as it has entries in {}", name));
  return elements;
}

Handle integer_vector(const Expansion& call, const Integers& numbers) {
  return call.builder().constant(Constant::of(DType::kInt64, numbers));
}

Transform post_transform(const Expansion& call) {
  const graph::Attribute& given = call.node().attributes.at("post_transform");
  const auto* word = std::get_if<std::string>(&given);
  const int64_t number = word == nullptr
                             ? std::get<int64_t>(given)
                             : std::ranges::find(kTransformNames, *word) - kTransformNames.begin();
  if (number < 0 || number >= count_of(kTransformNames))
    call.invalid("has an unknown post_transform");
  return static_cast<Transform>(number);
}

Handle transformed(Handle scores, Transform transform) {
  switch (transform) {
    case Transform::kSoftmax: return call("Softmax", {scores});
    case Transform::kLogistic: return call("Sigmoid", {scores});
    case Transform::kSoftmaxZero: return softmax_of_nonzero(scores);
    case Transform::kProbit: return probit(scores);
    default: return scores;
  }
}

ConstantPtr class_labels(const Expansion& call, std::string_view integers) {
  return one_of_attributes(call, {integers, "classlabels_strings"});
}

Handle best_label(const ConstantPtr& labels, Handle scores) {
  const Handle best = call("ArgMax", {scores}, {{"axis", int64_t{1}}, {"keepdims", int64_t{0}}});
  return call("Gather", {scores.builder->constant(labels), best});
}

Handle binary_label(const ConstantPtr& labels, Handle is_second) {
  graph::Builder& builder = *is_second.builder;
  return where(without_axis(is_second, 1), builder.scalar(labels->element(1)),
               builder.scalar(labels->element(0)));
}

}  // namespace frit::ops
