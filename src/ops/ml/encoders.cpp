// Operators that look elements up among constant keys. A lookup is a binary search in generated
// code, so it fuses like any map, for strings too.
#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>

#include "ops/ml/vocabulary.h"

namespace frit::ops {
namespace {

constexpr DTypeSet kLabelTypes = kFeatureTypes | kStringType | DTypeSet{DType::kInt16};

// Keys are compared as int64s. The two zeros have one key, and so have all NaNs.
int64_t key_of(Scalar element) {
  if (!is_float(element.dtype())) return element.integer();
  return std::isnan(element.real()) ? -1 : std::bit_cast<int64_t>(element.real() + 0.0);
}

loop::Value key_of(loop::Value element) {
  if (!is_float(element.type())) return cast(element, DType::kInt64);
  const loop::Value wide = cast(element, DType::kFloat64);
  const loop::Value bits = bit_cast(wide + wide.like(0), DType::kInt64);
  return select(equal(wide, wide), bits, bits.like(-1));
}

// Halves the range that holds the last key which is not above the element's.
loop::Value found_position(Element& e) {
  const Expr count = e.shape(1)[0];
  const auto at = [&](int operand, loop::Value place) {
    return e.load(operand, {e.builder().bind(place, count)});
  };
  const loop::Value key = key_of(e.input(0));
  loop::Value first = key.like(0);
  for (int64_t length = count.offset(); length > 1; length -= length / 2) {
    const loop::Value middle = first + e.builder().index(length / 2);
    first = select(at(1, middle) <= key, middle, first);
  }
  const loop::Value is_found = equal(at(1, first), key);
  return select(is_found, at(2, first), e.builder().index(e.integer("missing")));
}

// The value for each element's key, or else `otherwise`.
Handle encoded(const Expansion& x, const ConstantPtr& keys, const ConstantPtr& values,
               Scalar otherwise) {
  if (keys->size() != values->size()) x.invalid("needs as many values as keys");
  if (keys->dtype() != x.dtype(0)) {
    x.invalid(fmt::format("has keys of {} for an input of {}", dtype_name(keys->dtype()),
                          dtype_name(x.dtype(0))));
  }
  const Handle known = reshape(x.builder().constant(values), {values->size()});
  const Handle table = concat({known, with_axis(x.builder().scalar(otherwise), 0)}, 0);
  return call("Gather", {table, find_among(keys, x.input(0))});
}

Scalar default_for(const Expansion& x, DType dtype) {
  if (x.has_attribute("default_tensor")) {
    const Constant& given = *x.attribute<ConstantPtr>("default_tensor");
    if (given.size() != 1 || given.dtype() != dtype)
      x.invalid("needs a default_tensor with one element of its values' dtype");
    return given.element(0);
  }
  if (dtype == DType::kString) return x.attribute<ConstantPtr>("default_string")->element(0);
  if (is_float(dtype)) return Scalar::from_real(dtype, x.attribute<double>("default_float"));
  return Scalar::from_integer(dtype, x.integer("default_int64"));
}

// Maps strings to integers, or the other way round, as the input's dtype says.
Handle either_way(const Expansion& x, ConstantPtr strings, ConstantPtr integers) {
  if (x.dtype(0) != DType::kString) std::swap(strings, integers);
  return encoded(x, strings, integers, default_for(x, integers->dtype()));
}

Handle label_encoder(Expansion& x) {
  if (const ConstantPtr classes = elements_attribute(x, "classes_strings")) {
    return either_way(
        x, classes, Constant::of(DType::kInt64, axis_range(0, static_cast<int>(classes->size()))));
  }
  const ConstantPtr values =
      one_of_attributes(x, {"values_floats", "values_int64s", "values_strings", "values_tensor"});
  if (!kLabelTypes.contains(values->dtype()))
    x.unsupported(fmt::format("has values of {}", dtype_name(values->dtype())));
  return encoded(
      x, one_of_attributes(x, {"keys_floats", "keys_int64s", "keys_strings", "keys_tensor"}),
      values, default_for(x, values->dtype()));
}

Handle category_mapper(Expansion& x) {
  return either_way(x, one_of_attributes(x, {"cats_strings"}),
                    one_of_attributes(x, {"cats_int64s"}));
}

// NaN is in no category, although a cast would make it 0.
Handle one_hot_encoder(Expansion& x) {
  const bool has_strings = x.dtype(0) == DType::kString;
  const ConstantPtr categories =
      one_of_attributes(x, {has_strings ? "cats_strings" : "cats_int64s"});
  Handle found = find_among(categories, cast(x.input(0), categories->dtype()));
  const Handle missing = size_value(x.builder(), categories->size());
  if (is_float(x.dtype(0))) found = where(call("IsNaN", {x.input(0)}), missing, found);
  if (!x.flag("zeros")) found = call("frit.KnownCategory", {found, missing});
  const Handle is_hot =
      call("Equal", {with_axis(found, found.rank()), iota(x.builder(), categories->size())});
  return cast(is_hot, DType::kFloat32);
}

loop::Value known_category(Element& e) {
  const loop::Value position = e.input(0);
  e.check(position < e.input(1), "has an element that is in none of its categories");
  return position;
}

OpDef with_defaults(OpDef definition) {
  return definition.output("Y")
      .attribute("default_int64", -1)
      .add_attribute(
          {.name = "default_string", .value = std::string("_Unused"), .gives_elements = true});
}

}  // namespace

Handle find_among(const ConstantPtr& keys, Handle x) {
  const Memory memory = keys->data();
  std::map<int64_t, int64_t> positions;
  for (int64_t i = 0, count = keys->size(); i < count; ++i) {
    positions[key_of(Scalar::load(keys->dtype(), memory.get(), i))] = i;
  }
  const auto column = [&](auto member) {
    return x.builder->constant(Constant::of(
        DType::kInt64,
        map_to_vector(positions, [&](const auto& entry) -> int64_t { return entry.*member; })));
  };
  using Entry = decltype(positions)::value_type;
  return call("frit.Find", {x, column(&Entry::first), column(&Entry::second)},
              {{"missing", keys->size()}});
}

void add_encoders(Registry& registry) {
  registry.add(
      OpDef("frit.Find", "Each element's entry of `positions`, by a search of sorted keys.")
          .input("X")
          .input("keys", kInt64Type)
          .input("positions", kInt64Type)
          .output("Y")
          .dtypes(kLabelTypes)
          .required_attribute<int64_t>("missing")
          .shape([](Inference& call) { return Type{DType::kInt64, call.shape(0)}; })
          .lower(found_position));
  registry.add(binary("frit.KnownCategory", "A, which must be less than B.", kInt64Type)
                   .lower(known_category));
  registry.add(with_defaults(ml_operator("LabelEncoder", "The value for each element's key."))
                   .dtypes(kLabelTypes)
                   .elements<Texts>("classes_strings")
                   .elements<Reals>("keys_floats")
                   .elements<Integers>("keys_int64s")
                   .elements<Texts>("keys_strings")
                   .optional_attribute<ConstantPtr>("keys_tensor")
                   .elements<Reals>("values_floats")
                   .elements<Integers>("values_int64s")
                   .elements<Texts>("values_strings")
                   .optional_attribute<ConstantPtr>("values_tensor")
                   .attribute("default_float", -0.0)
                   .optional_attribute<ConstantPtr>("default_tensor")
                   .decompose(label_encoder));
  registry.add(with_defaults(ml_operator("CategoryMapper",
                                         "Maps strings to integers, or integers to strings."))
                   .dtypes(kInt64Type | kStringType)
                   .elements<Integers>("cats_int64s")
                   .elements<Texts>("cats_strings")
                   .decompose(category_mapper));
  registry.add(ml_operator("OneHotEncoder", "A new last axis, with 1 at each element's category.")
                   .output("Y")
                   .dtypes(kFeatureTypes | kStringType)
                   .elements<Integers>("cats_int64s")
                   .elements<Texts>("cats_strings")
                   .attribute("zeros", 1)
                   .decompose(one_hot_encoder));
}

}  // namespace frit::ops
