// Linear classifiers and regressors, which compute in float32.
#include "ops/ml/vocabulary.h"

namespace frit::ops {
namespace {

Handle linear_scores(const Expansion& x, int64_t targets) {
  const Handle scores = row_products(x, listed_rows(x, "coefficients", targets));
  return elements_attribute(x, "intercepts") ? scores + per_feature(x, "intercepts", scores)
                                             : scores;
}

// A model with one row of coefficients scores the second of two classes.
Handles classify_linearly(Expansion& x) {
  const ConstantPtr labels = class_labels(x, "classlabels_ints");
  const ConstantPtr intercepts = elements_attribute(x, "intercepts");
  const int64_t rows = intercepts ? intercepts->size() : labels->size();
  const Handle scores = linear_scores(x, rows);
  const Transform transform = post_transform(x);
  if (rows == labels->size()) return {best_label(labels, scores), transformed(scores, transform)};
  if (rows != 1 || labels->size() != 2) x.invalid("needs an intercept for each label");
  const Handle first =
      transform == Transform::kNone ? scores.like(1) - scores : call("Neg", {scores});
  return {binary_label(labels, call("Greater", {scores, scores.like(0)})),
          transformed(concat({first, scores}, 1), transform)};
}

Handle regress_linearly(Expansion& x) {
  return transformed(linear_scores(x, x.integer("targets")), post_transform(x));
}

OpDef linear_model(const std::string& name, std::string summary) {
  return ml_operator(name, std::move(summary))
      .output("Y")
      .elements<Reals>("coefficients")
      .elements<Reals>("intercepts")
      .attribute("post_transform", "NONE");
}

}  // namespace

void add_linear_models(Registry& registry) {
  registry.add(
      linear_model("LinearClassifier", "The label with the highest linear score, and the scores.")
          .output("Z")
          .elements<Integers>("classlabels_ints")
          .elements<Texts>("classlabels_strings")
          .attribute("multi_class", 0)
          .decompose_all(classify_linearly));
  registry.add(linear_model("LinearRegressor", "A linear function of the features for each target.")
                   .attribute("targets", 1)
                   .decompose(regress_linearly));
}

}  // namespace frit::ops
