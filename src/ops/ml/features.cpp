// Operators that prepare features.
#include <cmath>

#include "ops/ml/vocabulary.h"

namespace frit::ops {
namespace {

// The float dtype in which features are scaled.
Handle as_reals(Handle x) { return is_float(x.dtype()) ? x : cast(x, DType::kFloat32); }

Handle extract_features(Expansion& x) {
  if (x.rank(0) == 0) x.invalid("needs an input with an axis");
  const Handle rows = x.rank(0) == 1 ? with_axis(x.input(0), 0) : x.input(0);
  // Converters pick thousands of single columns. A slice is a view, which any reader takes in.
  if (const auto known = x.known_contents(1); known && known->size() == 1) {
    const Expr column = known->front();
    const Expr width = rows.shape().back();
    if (x.env().facts().proves(sym::at_least(column, 0)) &&
        x.env().facts().proves(sym::at_least(width, column + 1)))
      return slice(rows, rows.rank() - 1, column, 1);
  }
  return call("Gather", {rows, reshape(x.input(1), {sym::product(x.shape(1))})},
              {{"axis", int64_t{-1}}});
}

Handle binarize(Expansion& x) {
  const Handle given = is_float(x.dtype(0)) ? x.input(0) : cast(x.input(0), DType::kFloat64);
  return cast(call("Greater", {given, given.like(x.attribute<double>("threshold"))}), x.dtype(0));
}

// Each input is cut, or padded with zeros, to its stated width.
Handle join_features(Expansion& x) {
  const auto& widths = x.attribute<Integers>("inputdimensions");
  if (count_of(widths) != x.operand_count())
    x.invalid("needs an entry in inputdimensions for each input");
  Handles parts;
  for (int i = 0; i < x.operand_count(); ++i) {
    if (x.rank(i) == 0 || widths[i] < 0 || widths[i] > sym::kMaxSize)
      x.invalid("needs inputs with axes, and sizes in inputdimensions");
    const Handle rows = call("Flatten", {cast(x.input(i), DType::kFloat32)},
                             {{"axis", int64_t{x.rank(i) == 1 ? 0 : 1}}});
    const Handle kept = slice(rows, 1, 0, sym::min(rows.shape()[1], widths[i]));
    parts.push_back(pad(kept, kept.like(0), {0, 0}, {0, widths[i] - kept.shape()[1]}));
  }
  return concat(parts, 1);
}

Handle impute(Expansion& x) {
  const Handle given = x.input(0);
  if (!is_float(given.dtype())) {
    const Handle replaced =
        x.builder().scalar(Scalar::from_integer(DType::kInt64, x.integer("replaced_value_int64")));
    return where(call("Equal", {cast(given, DType::kInt64), replaced}),
                 per_feature(x, "imputed_value_int64s", given), given);
  }
  const double replaced = x.attribute<double>("replaced_value_float");
  const Handle is_missing =
      std::isnan(replaced) ? call("IsNaN", {given}) : call("Equal", {given, given.like(replaced)});
  return where(is_missing, per_feature(x, "imputed_value_floats", given), given);
}

Handle normalize_rows(Expansion& x) {
  check_choice(x, "norm", {"MAX", "L1", "L2"});
  const Handle rows = feature_rows(x, as_reals(x.input(0)).dtype());
  const std::string& norm = x.attribute<std::string>("norm");
  const Handle size =
      call(norm == "MAX" ? "ReduceMax" : "Reduce" + norm, {rows, integer_vector(x, {1})});
  const Handle divisor = where(call("Equal", {size, size.like(0)}), size.like(1), size);
  return reshape(cast(rows / divisor, DType::kFloat32), x.shape(0));
}

Handle scale_features(Expansion& x) {
  Handle result = as_reals(x.input(0));
  if (elements_attribute(x, "offset")) result = result - per_feature(x, "offset", result);
  if (elements_attribute(x, "scale")) result = result * per_feature(x, "scale", result);
  return cast(result, DType::kFloat32);
}

}  // namespace

void add_features(Registry& registry) {
  registry.add(ml_operator("ArrayFeatureExtractor", "Picks entries along the last axis.")
                   .input("Y", kInt64Type)
                   .output("Z")
                   .dtypes(kFeatureTypes | kStringType)
                   .decompose(extract_features));
  registry.add(ml_operator("Binarizer", "1 above a threshold, and 0 elsewhere.")
                   .output("Y")
                   .attribute("threshold", 0.0)
                   .decompose(binarize));
  registry.add(OpDef("ai.onnx.ml.FeatureVectorizer", "Joins the inputs' rows, as float32.")
                   .variadic_input("X", Arity::kVariadic, kFeatureTypes)
                   .output("Y")
                   .required_attribute<Integers>("inputdimensions")
                   .trait(Trait::kForFiles)
                   .decompose(join_features));
  registry.add(ml_operator("Imputer", "Replaces one value, or NaN, by a value for each feature.")
                   .output("Y")
                   .elements<Reals>("imputed_value_floats")
                   .elements<Integers>("imputed_value_int64s")
                   .attribute("replaced_value_float", 0.0)
                   .attribute("replaced_value_int64", 0)
                   .decompose(impute));
  registry.add(
      ml_operator("Normalizer", "Divides each row by its maximum or its norm, unless that is 0.")
          .output("Y")
          .attribute("norm", "MAX")
          .decompose(normalize_rows));
  registry.add(ml_operator("Scaler", "(X - offset) * scale.")
                   .output("Y")
                   .elements<Reals>("offset")
                   .elements<Reals>("scale")
                   .decompose(scale_features));
}

}  // namespace frit::ops
