// src/containers/tensor_graph.cpp turns ONNX's operators on maps into the operators of this file,
// in which a map is a vector of distinct keys and a vector of values.
#include <fmt/core.h>

#include "ops/ml/vocabulary.h"

namespace frit::ops {
namespace {

Handles zip_map(Expansion& x) {
  const Handle keys = x.builder().constant(class_labels(x, "classlabels_int64s"));
  const Handle rows = feature_rows(x, DType::kFloat32);
  x.env().require(sym::equal(rows.shape()[1], keys.shape()[0]), "a column for each of its labels");
  return {keys, rows};
}

// A vector of `length` entries of `fill`, with the values at their places. A value whose place is
// `length` is dropped.
Handle placed(Handle values, Handle places, int64_t length, Handle fill) {
  return slice(call("ScatterElements", {expand(fill, {length + 1}), places, values}), 0, 0, length);
}

void require_value_for_each_key(const Expansion& x) {
  shaped_input(x, 1, ranked_input(x, 0, 1).shape());
}

// A word that is in the vocabulary twice gets its value in both places.
Handle vectorize_map(Expansion& x) {
  require_value_for_each_key(x);
  const ConstantPtr words = one_of_attributes(
      x, {x.dtype(0) == DType::kString ? "string_vocabulary" : "int64_vocabulary"});
  const Handle values =
      placed(x.input(1), find_among(words, x.input(0)), words->size(), x.input(1).like(0));
  return with_axis(call("Gather", {values, find_among(words, x.builder().constant(words))}), 0);
}

Handle cast_map(Expansion& x) {
  require_value_for_each_key(x);
  check_choice(x, "cast_to", {"TO_FLOAT", "TO_STRING", "TO_INT64"});
  check_choice(x, "map_form", {"DENSE", "SPARSE"});
  const std::string& wanted = x.attribute<std::string>("cast_to");
  DType dtype = DType::kFloat32;
  if (wanted != "TO_FLOAT") dtype = wanted == "TO_STRING" ? DType::kString : DType::kInt64;
  const Handle keys = x.input(0);
  const Handle values = cast(x.input(1), dtype);
  if (x.attribute<std::string>("map_form") == "DENSE") {
    const Handle order =
        call_all("TopK", {keys, call("Shape", {keys})}, {{"largest", int64_t{0}}}, 2)[1];
    return with_axis(call("Gather", {values, order}), 0);
  }
  const int64_t length = x.integer("max_map");
  if (length < 1 || length >= sym::kMaxSize) x.invalid(fmt::format("has a max_map of {}", length));
  // A negative key gets a place that is out of range, and so fails the call.
  const Handle end = size_value(x.builder(), length);
  const Handle places =
      where(call("Less", {keys, keys.like(0)}), end + end.like(1), call("Min", {keys, end}));
  return with_axis(placed(values, places, length, cast(keys.like(0), dtype)), 0);
}

}  // namespace

void add_maps(Registry& registry) {
  registry.add(OpDef("frit.ZipMap", "The labels, and the rows that they name the columns of.")
                   .input("X")
                   .output("keys")
                   .output("values")
                   .dtypes(kFloat32Type)
                   .elements<Integers>("classlabels_int64s")
                   .elements<Texts>("classlabels_strings")
                   .decompose_all(zip_map));
  registry.add(OpDef("frit.DictVectorizer", "A row with the value for each word of a vocabulary.")
                   .input("keys", kInt64Type | kStringType)
                   .input("values", kFeatureTypes | kStringType)
                   .output("Y")
                   .elements<Integers>("int64_vocabulary")
                   .elements<Texts>("string_vocabulary")
                   .decompose(vectorize_map));
  registry.add(
      OpDef("frit.CastMap", "A row of the values, in the order of their keys or at their keys.")
          .input("keys", kInt64Type)
          .input("values", kFeatureTypes | kStringType)
          .output("Y")
          .required_attribute<std::string>("cast_to")
          .required_attribute<std::string>("map_form")
          .required_attribute<int64_t>("max_map")
          .decompose(cast_map));
}

}  // namespace frit::ops
