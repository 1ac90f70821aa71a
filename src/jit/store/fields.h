// The fields of any aggregate, as a tuple of references.
#pragma once

#include <tuple>
#include <type_traits>

namespace frit::jit {

struct AnyField {
  template <typename T>
  operator T() const;  // only named, and never called
};

/// The most initialisers that the aggregate takes, which is its number of fields.
template <typename T, typename... Fields>
constexpr int field_count() {
  if constexpr (requires { T{Fields{}..., AnyField{}}; }) {
    return field_count<T, Fields..., AnyField>();
  } else {
    return sizeof...(Fields);
  }
}

// Before C++26, a structured binding has to name each field.
#define FRIT_FIELDS(count, ...)      \
  if constexpr (kCount == (count)) { \
    auto& [__VA_ARGS__] = record;    \
    return std::tie(__VA_ARGS__);    \
  }

template <typename T>
auto fields_of(T& record) {
  constexpr int kCount = field_count<std::remove_const_t<T>>();
  static_assert(kCount <= 12, "add a line below");
  if constexpr (kCount == 0) return std::tuple();
  FRIT_FIELDS(1, a)
  FRIT_FIELDS(2, a, b)
  FRIT_FIELDS(3, a, b, c)
  FRIT_FIELDS(4, a, b, c, d)
  FRIT_FIELDS(5, a, b, c, d, e)
  FRIT_FIELDS(6, a, b, c, d, e, f)
  FRIT_FIELDS(7, a, b, c, d, e, f, g)
  FRIT_FIELDS(8, a, b, c, d, e, f, g, h)
  FRIT_FIELDS(9, a, b, c, d, e, f, g, h, i)
  FRIT_FIELDS(10, a, b, c, d, e, f, g, h, i, j)
  FRIT_FIELDS(11, a, b, c, d, e, f, g, h, i, j, k)
  FRIT_FIELDS(12, a, b, c, d, e, f, g, h, i, j, k, l)
}

#undef FRIT_FIELDS

}  // namespace frit::jit
