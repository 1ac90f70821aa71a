// What the operators of ai.onnx.ml are written with.
#pragma once

#include "ops/common.h"

namespace frit::ops {

inline constexpr DTypeSet kFeatureTypes{DType::kFloat32, DType::kFloat64, DType::kInt32,
                                        DType::kInt64};

/// Begins the definition of an operator of the domain, whose first input X has features.
OpDef ml_operator(const std::string& name, std::string summary);

/// The first operand as [rows, features] of this dtype. A vector is one row.
Handle feature_rows(const Expansion& call, DType dtype);
/// The same in float32, with as many features as each row of `vectors` has.
Handle rows_like(const Expansion& call, Handle vectors);
/// The product of each row of features with each row of `vectors`.
Handle row_products(const Expansion& call, Handle vectors);
/// From each of the rows to each of the vectors. A distance is summed from differences, since the
/// products of two near points would cancel.
Handle squared_distances(Handle rows, Handle vectors);
/// An attribute that gives elements, as a vector. The attribute must have some.
Handle listed(const Expansion& call, std::string_view name);
/// The same as a matrix, which the elements must fill.
Handle listed_rows(const Expansion& call, std::string_view name, int64_t rows);
/// The same with one element, or one for each entry of the last axis of `x`, in the dtype of `x`.
Handle per_feature(const Expansion& call, std::string_view name, Handle x);
Handle integer_vector(const Expansion& call, const Integers& numbers);

/// The position among `keys` of each element of `x`, or the number of keys if the element is none
/// of them. Of equal keys the last counts, and NaN equals NaN.
Handle find_among(const ConstantPtr& keys, Handle x);

/// In the order of their numbers in TreeEnsemble.
enum class Transform : uint8_t { kNone, kSoftmax, kLogistic, kSoftmaxZero, kProbit };
/// Reads the attribute "post_transform", a word or a number.
Transform post_transform(const Expansion& call);
/// The scores are [rows, classes].
Handle transformed(Handle scores, Transform transform);

/// The class labels, of which the strings are in "classlabels_strings".
ConstantPtr class_labels(const Expansion& call, std::string_view integers);
/// For each row of scores, the label of the first of the highest.
Handle best_label(const ConstantPtr& labels, Handle scores);
/// For each row of a column of bools, the second label if the bool is true, and else the first.
Handle binary_label(const ConstantPtr& labels, Handle is_second);

}  // namespace frit::ops
