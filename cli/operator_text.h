// Words for the registry's entries. The generator of docs/operators.md uses these functions too.
#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <string>
#include <string_view>
#include <variant>

#include "frit/operators.h"

namespace frit::cli {

inline std::string_view way_name(OperatorInfo::Way way) {
  constexpr std::array kNames{"decomposition", "lowering", "native", "control flow"};
  return kNames.at(static_cast<size_t>(way));
}

inline std::string_view arity_name(Arity arity) {
  constexpr std::array kNames{"required", "optional", "one or more", "any number"};
  return kNames.at(static_cast<size_t>(arity));
}

inline std::string_view type_name(AttributeType type) {
  constexpr std::array kNames{"integer",  "real",   "number", "text", "dtype",
                              "integers", "tensor", "reals",  "texts"};
  return kNames.at(static_cast<size_t>(type));
}

/// The shortest text that reads back as exactly this number, and does not read as an integer.
inline std::string real_text(double number) {
  const std::string text = fmt::format("{}", number);
  return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
}

/// An attribute's value, written much as Python writes it.
inline std::string value_text(const AttributeValue& value) {
  struct Writer {
    std::string operator()(int64_t number) const { return std::to_string(number); }
    std::string operator()(double number) const { return real_text(number); }
    std::string operator()(const std::string& text) const { return fmt::format("{:?}", text); }
    std::string operator()(DType dtype) const { return fmt::format("{:?}", dtype_name(dtype)); }
    std::string operator()(const std::vector<int64_t>& all) const { return fmt::format("{}", all); }
    std::string operator()(const std::vector<double>& all) const { return fmt::format("{}", all); }
    std::string operator()(const std::vector<std::string>& all) const {
      return fmt::format("{}", all);
    }
    std::string operator()(const Tensor& /*tensor*/) const { return "..."; }
  };
  return std::visit(Writer{}, value);
}

/// An attribute's type and presence, such as "integer, by default 100".
inline std::string attribute_text(const AttributeInfo& attribute) {
  const std::string presence = attribute.default_value
                                   ? "by default " + value_text(*attribute.default_value)
                                   : (attribute.is_required ? "required" : "optional");
  return fmt::format("{}, {}", type_name(attribute.type), presence);
}

}  // namespace frit::cli
