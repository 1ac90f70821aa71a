// The three operators of tree ensembles: what becomes of a forest's totals.
#include <algorithm>
#include <array>

#include "ops/ml/forest.h"
#include "ops/ml/vocabulary.h"

namespace frit::ops {
namespace {

// In the order of `Forest::Aggregate`.
constexpr auto kAggregateNames = std::to_array<std::string_view>({"AVERAGE", "SUM", "MIN", "MAX"});

Forest::Aggregate checked_aggregate(const Expansion& x, int64_t number) {
  if (number < 0 || number >= count_of(kAggregateNames))
    x.invalid("has an unknown aggregate_function");
  return static_cast<Forest::Aggregate>(number);
}

// Integers are compared as float32, as in ONNX Runtime and in the libraries that fit the trees.
Handle totals_of(const Expansion& x, const Forest& forest) {
  return evaluate_forest(
      x, forest,
      feature_rows(x, x.dtype(0) == DType::kFloat64 ? DType::kFloat64 : DType::kFloat32));
}

Handle plus_base(const Expansion& x, Handle totals, const Reals& base) {
  if (base.empty()) return totals;
  if (std::ssize(base) != 1 && totals.shape()[1] != std::ssize(base))
    x.invalid("needs a base value for each target");
  return totals + cast(x.builder().constant(Constant::of(DType::kFloat64, base)), totals.dtype());
}

int64_t target_count(const Expansion& x, const Forest& forest) {
  if (x.has_attribute("n_targets")) return x.integer("n_targets");
  if (forest.votes.empty()) return 1;
  return std::min<int64_t>(std::ranges::max(forest.votes, {}, &Forest::Vote::target).target,
                           INT32_MAX) +
         1;
}

Handle tree_ensemble(Expansion& x) {
  Forest forest = read_forest(x);
  forest.targets = target_count(x, forest);
  forest.aggregate = checked_aggregate(x, x.integer("aggregate_function"));
  return cast(transformed(totals_of(x, forest), post_transform(x)), x.dtype(0));
}

// With one target, ONNX Runtime counts one vote for each leaf. skl2onnx relies on that: to give a
// leaf's number, it repeats the leaf's vote for each class.
void keep_first_votes(Forest& forest) {
  std::vector<bool> has_voted(forest.leaf_count);
  std::vector<Forest::Vote> kept;
  for (const Forest::Vote& vote : forest.votes) {
    // A target that is out of range stays, to be refused.
    if (!has_voted[vote.leaf] || vote.target != 0) kept.push_back(vote);
    has_voted[vote.leaf] = true;
  }
  forest.votes = std::move(kept);
}

Handle regress_with_trees(Expansion& x) {
  Forest forest = read_old_forest(x, "target_");
  forest.targets = target_count(x, forest);
  if (forest.targets == 1) keep_first_votes(forest);
  forest.aggregate = checked_aggregate(
      x, std::ranges::find(kAggregateNames, x.attribute<std::string>("aggregate_function")) -
             kAggregateNames.begin());
  const Handle scores = plus_base(x, totals_of(x, forest), reals_or_tensor(x, "base_values"));
  return cast(transformed(scores, post_transform(x)), DType::kFloat32);
}

// Converters give two classes one score, the second's, under either class's number. A score that
// has no transform and no negative weight is a probability, and any other score is a margin around
// 0.
Handles classify_by_one_score(const Expansion& x, const ConstantPtr& labels, Forest forest) {
  Reals base = reals_or_tensor(x, "base_values");
  if (base.size() == 2) base = {base[forest.votes[0].target]};
  forest.targets = 1;
  for (Forest::Vote& vote : forest.votes) vote.target = 0;
  const Handle score = plus_base(x, totals_of(x, forest), base);
  const Transform transform = post_transform(x);
  const bool is_probability =
      (transform == Transform::kNone || transform == Transform::kProbit) &&
      std::ranges::none_of(forest.votes, [](const Forest::Vote& vote) { return vote.weight < 0; });
  const Handle other = is_probability ? score.like(1) - score : call("Neg", {score});
  return {binary_label(labels, call("Greater", {score, score.like(is_probability ? 0.5 : 0)})),
          cast(transformed(concat({other, score}, 1), transform), DType::kFloat32)};
}

Handles classify_with_trees(Expansion& x) {
  const ConstantPtr labels = class_labels(x, "classlabels_int64s");
  Forest forest = read_old_forest(x, "class_");
  forest.targets = labels->size();
  if (forest.targets == 1) keep_first_votes(forest);
  for (const int64_t target : {0, 1}) {
    const bool has_all_votes =
        std::ranges::count(forest.votes, target, &Forest::Vote::target) == std::ssize(forest.votes);
    if (forest.targets == 2 && has_all_votes && !forest.votes.empty())
      return classify_by_one_score(x, labels, std::move(forest));
  }
  const Handle scores = plus_base(x, totals_of(x, forest), reals_or_tensor(x, "base_values"));
  return {best_label(labels, scores),
          cast(transformed(scores, post_transform(x)), DType::kFloat32)};
}

OpDef with_nodes(const std::string& name, std::string summary) {
  return ml_operator(name, std::move(summary))
      .output("Y")
      .elements<Integers>("nodes_falsenodeids")
      .elements<Integers>("nodes_featureids")
      .elements<Integers>("nodes_missing_value_tracks_true")
      .elements<Integers>("nodes_truenodeids");
}

OpDef old_ensemble(const std::string& name, std::string summary, const std::string& prefix) {
  OpDef definition = with_nodes(name, std::move(summary));
  for (const std::string& reals :
       Texts{"base_values", "nodes_hitrates", "nodes_values", prefix + "weights"}) {
    definition.elements<Reals>(reals).optional_attribute<ConstantPtr>(reals + "_as_tensor");
  }
  return definition.elements<Texts>("nodes_modes")
      .elements<Integers>("nodes_nodeids")
      .elements<Integers>("nodes_treeids")
      .elements<Integers>(prefix + "ids")
      .elements<Integers>(prefix + "nodeids")
      .elements<Integers>(prefix + "treeids")
      .attribute("post_transform", "NONE");
}

}  // namespace

void add_tree_ensembles(Registry& registry) {
  registry.add(with_nodes("TreeEnsemble", "For each target, the aggregate of the trees' leaves.")
                   .dtypes({DType::kFloat16, DType::kFloat32, DType::kFloat64})
                   .attribute("aggregate_function", 1)
                   .elements<Integers>("leaf_targetids")
                   .required_attribute<ConstantPtr>("leaf_weights")
                   .optional_attribute<ConstantPtr>("membership_values")
                   .optional_attribute<int64_t>("n_targets")
                   .elements<Integers>("nodes_falseleafs")
                   .optional_attribute<ConstantPtr>("nodes_hitrates")
                   .required_attribute<ConstantPtr>("nodes_modes")
                   .required_attribute<ConstantPtr>("nodes_splits")
                   .elements<Integers>("nodes_trueleafs")
                   .attribute("post_transform", 0)
                   .elements<Integers>("tree_roots")
                   .decompose(tree_ensemble));
  registry.add(old_ensemble("TreeEnsembleRegressor",
                            "The older form of TreeEnsemble, with base values.", "target_")
                   .attribute("aggregate_function", "SUM")
                   .optional_attribute<int64_t>("n_targets")
                   .decompose(regress_with_trees));
  registry.add(old_ensemble("TreeEnsembleClassifier",
                            "The label with the most weight at the trees' leaves, and the scores.",
                            "class_")
                   .output("Z")
                   .elements<Integers>("classlabels_int64s")
                   .elements<Texts>("classlabels_strings")
                   .decompose_all(classify_with_trees));
}

}  // namespace frit::ops
