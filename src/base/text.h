// Small helpers for messages and printers.
#pragma once

#include <string>
#include <string_view>

#include "frit/error.h"

namespace frit {

template <typename Range, typename ToText>
std::string join(const Range& items, std::string_view separator, const ToText& to_text) {
  std::string text;
  bool first = true;
  for (const auto& item : items) {
    if (!first) text += separator;
    text += to_text(item);
    first = false;
  }
  return text;
}

template <typename Range>
std::string join(const Range& texts, std::string_view separator) {
  return join(texts, separator, [](const auto& text) { return text; });
}

/// The numbers as a list, such as "[2, 3]".
template <typename Range>
std::string list_text(const Range& numbers) {
  return "[" + join(numbers, ", ", [](auto number) { return std::to_string(number); }) + "]";
}

/// Puts two more spaces before each line.
inline std::string indented(std::string_view lines) {
  std::string text;
  for (const char letter : lines) {
    if (text.empty() || text.back() == '\n') text += "  ";
    text += letter;
  }
  return text;
}

inline std::string in_quotes(std::string_view name) { return "'" + printable(name) + "'"; }

}  // namespace frit
