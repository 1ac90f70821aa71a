#include "base/utf8.h"

#include <bit>

namespace frit {

Character first_character(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  if (lead < 0x80) return {lead, 1};
  const auto length = static_cast<size_t>(std::countl_one(lead));
  if (length < 2 || length > 4 || length > text.size()) return {};
  uint32_t code = lead & (0xffU >> length);
  for (const char next : text.substr(1, length - 1)) {
    if ((next & 0xc0) != 0x80) return {};
    code = (code << 6) | (next & 0x3f);
  }
  const uint32_t least = length == 2 ? 0x80 : 1U << ((5 * length) - 4);
  const bool is_valid = code >= least && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff);
  return is_valid ? Character{code, length} : Character{};
}

bool is_utf8(std::string_view text) {
  while (!text.empty()) {
    const size_t length = first_character(text).length;
    if (length == 0) return false;
    text.remove_prefix(length);
  }
  return true;
}

// The first byte has as many leading ones as there are bytes, and each later byte holds 6 bits.
void append_character(std::string& text, uint32_t code) {
  int rest = 0;
  for (const uint32_t least : {0x80U, 0x800U, 0x10000U}) rest += code >= least ? 1 : 0;
  text += static_cast<char>((rest == 0 ? 0 : 0xff80U >> rest) | (code >> (6 * rest)));
  while (--rest >= 0) text += static_cast<char>(0x80 | ((code >> (6 * rest)) & 0x3f));
}

}  // namespace frit
