// Reads and writes the characters of UTF-8 text.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace frit {

/// ASCII's whitespace. No byte of it is part of a longer character.
inline constexpr std::string_view kWhitespace = " \t\n\v\f\r";

struct Character {
  uint32_t code = 0;
  size_t length = 0;  // 0 if the text does not start with valid UTF-8
};

/// The text is not empty.
Character first_character(std::string_view text);
bool is_utf8(std::string_view text);
void append_character(std::string& text, uint32_t code);

}  // namespace frit
