// Support vector machines, in LIBSVM's form. They compute in float32.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "ops/ml/vocabulary.h"
#include "ops/native.h"

namespace frit::ops {
namespace {

// The kernel of each row with each vector.
Handle kernel_values(const Expansion& x, Handle vectors) {
  check_choice(x, "kernel_type", {"LINEAR", "POLY", "RBF", "SIGMOID"});
  const std::string& kind = x.attribute<std::string>("kernel_type");
  if (kind == "LINEAR") return row_products(x, vectors);
  const auto& parameters = x.attribute<Reals>("kernel_params");
  if (parameters.size() != 3) x.invalid("needs gamma, coef0 and degree in its kernel_params");
  if (kind == "RBF") {
    const Handle distances = squared_distances(rows_like(x, vectors), vectors);
    return call("Exp", {distances * vectors.like(-parameters[0])});
  }
  const Handle shifted =
      (row_products(x, vectors) * vectors.like(parameters[0])) + vectors.like(parameters[1]);
  return kind == "POLY" ? call("Pow", {shifted, vectors.like(parameters[2])})
                        : call("Tanh", {shifted});
}

Handle regress_with_vectors(Expansion& x) {
  const int64_t count = x.integer("n_supports");
  const Handle coefficients = listed_rows(x, "coefficients", 1);
  if (count > 0 && coefficients.shape()[1] != count)
    x.invalid("needs a coefficient for each support vector");
  const Handle sums =
      count > 0 ? call("MatMul", {kernel_values(x, listed_rows(x, "support_vectors", count)),
                                  transpose(coefficients, {1, 0})})
                : row_products(x, coefficients);
  const Handle scores = sums + slice(listed(x, "rho"), 0, 0, 1);
  if (!x.flag("one_class")) return transformed(scores, post_transform(x));
  return where(call("Greater", {scores, scores.like(0)}), scores.like(1), scores.like(-1));
}

// Each two classes have a classifier of their own, in the order (0, 1), (0, 2), ..., (1, 2), ...
class Pairs {
 public:
  Pairs(const Expansion& x, int64_t classes) : x_(x), classes_(classes) {
    const ConstantPtr rho = one_of_attributes(x, {"rho"});
    if (classes < 2 || rho->size() != classes * (classes - 1) / 2)
      x.invalid("needs an entry in rho for each two classes");
    for (int64_t first = 0; first < classes; ++first) {
      for (int64_t second = first + 1; second < classes; ++second) {
        firsts_.push_back(first);
        seconds_.push_back(second);
      }
    }
  }

  /// [rows, pairs], positive where the first class wins.
  Handle scores(const Integers& counts) const {
    const Handle sums = sums_by_class(counts);
    Integers of_firsts;
    Integers of_seconds;
    for (size_t i = 0; i < firsts_.size(); ++i) {
      of_firsts.push_back((firsts_[i] * (classes_ - 1)) + seconds_[i] - 1);
      of_seconds.push_back((seconds_[i] * (classes_ - 1)) + firsts_[i]);
    }
    return columns(sums, of_firsts) + columns(sums, of_seconds) + listed(x_, "rho");
  }

  /// [rows, classes], how many of its pairs each class wins.
  Handle votes(Handle scores) const {
    Integers met(classes_ * (classes_ - 1));
    Integers is_first(met.size());
    for (int64_t i = 0; i < std::ssize(firsts_); ++i) {
      const int64_t place = (firsts_[i] * (classes_ - 1)) + seconds_[i] - 1;
      met[place] = met[(seconds_[i] * (classes_ - 1)) + firsts_[i]] = i;
      is_first[place] = 1;
    }
    const Handle first_wins = call("Greater", {columns(scores, met), scores.like(0)});
    const Handle wins =
        call("Equal", {first_wins, cast(integer_vector(x_, is_first), DType::kBool)});
    const Shape by_class{scores.shape()[0], classes_, classes_ - 1};
    return without_axis(reduce(reshape(cast(wins, DType::kInt32), by_class), "sum", {2}), 2);
  }

 private:
  Handle columns(Handle matrix, const Integers& positions) const {
    return call("Gather", {matrix, integer_vector(x_, positions)}, {{"axis", int64_t{1}}});
  }

  // For each class, what its own vectors add to its score against each other class. The classes'
  // vectors are padded to one number, so that one batch of products serves them all.
  Handle sums_by_class(const Integers& counts) const {
    const int64_t total = std::reduce(counts.begin(), counts.end());
    const Handle kernels = kernel_values(x_, listed_rows(x_, "support_vectors", total));
    const Handle coefficients = listed_rows(x_, "coefficients", classes_ - 1);
    if (coefficients.shape()[1] != total)
      x_.invalid("needs a coefficient for each support vector and other class");
    const int64_t most = std::ranges::max(counts);
    Integers members;
    int64_t first = 0;
    for (const int64_t count : counts) {
      for (int64_t i = 0; i < most; ++i) members.push_back(i < count ? first + i : total);
      first += count;
    }
    const auto by_class = [&](Handle matrix) {
      const Handle padded = pad(matrix, matrix.like(0), {0, 0}, {0, 1});
      return reshape(columns(padded, members), {matrix.shape()[0], classes_, most});
    };
    const Handle sums = call("MatMul", {transpose(by_class(kernels), {1, 0, 2}),
                                        transpose(by_class(coefficients), {1, 2, 0})});
    return reshape(transpose(sums, {1, 0, 2}), {kernels.shape()[0], classes_ * (classes_ - 1)});
  }

  const Expansion& x_;
  int64_t classes_;
  Integers firsts_;
  Integers seconds_;
};

// Finds the classes' probabilities p that best explain the pairs' probabilities, by the second
// method of Wu, Lin and Weng (2004): the least p'Qp whose entries sum to 1. The iteration stops
// where LIBSVM's does, since its result is what the model was fitted and checked with.
void couple_row(std::span<const float> pairs, std::span<float> p, std::span<float> scratch) {
  constexpr int kMaxIterations = 100;
  const size_t classes = p.size();
  const float tolerance = 0.005F / static_cast<float>(classes);
  const std::span<float> slopes = scratch.first(classes);
  const auto q = [&](size_t row) { return scratch.subspan((row + 1) * classes, classes); };
  std::ranges::fill(scratch, 0.0F);
  auto pair = pairs.begin();
  for (size_t i = 0; i < classes; ++i) {
    for (size_t j = i + 1; j < classes; ++j, ++pair) {
      q(i)[i] += (1 - *pair) * (1 - *pair);
      q(j)[j] += *pair * *pair;
      q(i)[j] = q(j)[i] = -*pair * (1 - *pair);
    }
  }
  const auto dot = [](std::span<const float> a, std::span<const float> b) {
    return std::inner_product(a.begin(), a.end(), b.begin(), 0.0F);
  };
  std::ranges::fill(p, 1.0F / static_cast<float>(classes));
  for (int iteration = 0; iteration < kMaxIterations; ++iteration) {
    for (size_t i = 0; i < classes; ++i) slopes[i] = dot(q(i), p);
    const float level = dot(slopes, p);
    if (std::ranges::all_of(slopes,
                            [&](float slope) { return std::abs(slope - level) < tolerance; }))
      return;
    for (size_t i = 0; i < classes; ++i) {
      const float step = (dot(slopes, p) - slopes[i]) / q(i)[i];
      p[i] += step;
      for (size_t j = 0; j < classes; ++j) {
        slopes[j] = (slopes[j] + (step * q(i)[j])) / (1 + step);
        p[j] /= 1 + step;
      }
    }
  }
}

graph::NativeUse coupling(Expansion& x) {
  const Expr rows = x.shape(0)[0];
  const int64_t classes = x.integer("classes");
  return {.operands = {x.input(0)},
          .results = {Type{DType::kFloat32, {rows, classes}}},
          .scratch_bytes = x.workers(rows) * (classes + 1) * classes * dtype_size(DType::kFloat32)};
}

void couple_pairs(const exec::NativeCall& call) {
  const int64_t classes = call.integer("classes");
  const int64_t pairs = call.inputs[0].shape[1];
  const std::span<float> results = elements_of<float>(call.results[0]->view());
  constexpr double kNanosecondsForPair = 30;
  call.parallel_for(call.inputs[0].shape[0], kNanosecondsForPair * static_cast<double>(pairs),
                    [&](int64_t begin, int64_t end, int worker) {
                      for (int64_t row = begin; row < end; ++row) {
                        couple_row(elements_of<float>(call.inputs[0]).subspan(row * pairs, pairs),
                                   results.subspan(row * classes, classes),
                                   scratch_of<float>(call, worker, (classes + 1) * classes));
                      }
                    });
}

// Platt's sigmoid gives each pair a probability, which is kept away from 0 and 1.
Handle class_probabilities(const Expansion& x, Handle scores, int64_t classes) {
  constexpr double kLeast = 1e-7;
  const Handle fitted =
      (scores * per_feature(x, "prob_a", scores)) + per_feature(x, "prob_b", scores);
  const Handle pairs = call("Clip", {call("Sigmoid", {call("Neg", {fitted})}), scores.like(kLeast),
                                     scores.like(1 - kLeast)});
  return call("frit.CouplePairs", {pairs}, {{"classes", classes}});
}

Handles classify_with_vectors(Expansion& x) {
  const ConstantPtr labels = class_labels(x, "classlabels_ints");
  const int64_t classes = labels->size();
  const Transform transform = post_transform(x);
  const Integers counts = to_vector<int64_t>(elements_attribute(x, "vectors_per_class"));
  if (std::ranges::count(counts, 0) == std::ssize(counts)) {
    const Handle scores =
        row_products(x, listed_rows(x, "coefficients", classes)) + slice(listed(x, "rho"), 0, 0, 1);
    return {best_label(labels, scores), transformed(scores, transform)};
  }
  if (std::ssize(counts) != classes || std::ranges::min(counts) < 0 ||
      std::ranges::max(counts) > INT32_MAX) {
    x.invalid("needs a count in vectors_per_class for each label");
  }
  const Pairs pairs(x, classes);
  Handle scores = pairs.scores(counts);
  const Handle label = best_label(labels, pairs.votes(scores));
  if (elements_attribute(x, "prob_a")) {
    scores = class_probabilities(x, scores, classes);
  } else if (classes == 2) {
    scores = concat({call("Neg", {scores}), scores}, 1);
  }
  return {label, transformed(scores, transform)};
}

OpDef vector_machine(const std::string& name, std::string summary) {
  return ml_operator(name, std::move(summary))
      .output("Y")
      .elements<Reals>("coefficients")
      .attribute("kernel_params", Reals())
      .attribute("kernel_type", "LINEAR")
      .attribute("post_transform", "NONE")
      .elements<Reals>("rho")
      .elements<Reals>("support_vectors");
}

}  // namespace

void add_support_vectors(Registry& registry) {
  registry.add(vector_machine("SVMClassifier",
                              "The label that wins most pairs, and scores or probabilities.")
                   .output("Z")
                   .elements<Integers>("classlabels_ints")
                   .elements<Texts>("classlabels_strings")
                   .elements<Reals>("prob_a")
                   .elements<Reals>("prob_b")
                   .elements<Integers>("vectors_per_class")
                   .decompose_all(classify_with_vectors));
  registry.add(
      vector_machine("SVMRegressor", "A weighted sum of kernels, or its sign for one class.")
          .attribute("n_supports", 0)
          .attribute("one_class", 0)
          .decompose(regress_with_vectors));
  registry.add(
      OpDef("frit.CouplePairs", "The classes' probabilities, from those of each two classes.")
          .input("pairs")
          .output("probabilities")
          .dtypes(kFloat32Type)
          .required_attribute<int64_t>("classes")
          .native(coupling, couple_pairs));
}

}  // namespace frit::ops
