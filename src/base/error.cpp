// The bodies of frit/error.h.
#include "frit/error.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>

#include "base/utf8.h"

namespace frit {
namespace {

// True for the control characters, the line separators and the marks that reorder text.
bool commands_a_terminal(uint32_t code) {
  return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
         (code >= 0x2066 && code <= 0x2069);
}

std::string printable_message(std::string_view message) {
  constexpr std::string_view kBreak = "\n  ";
  std::string shown;
  for (size_t end = message.find(kBreak); end != std::string_view::npos;
       end = message.find(kBreak)) {
    shown += printable(message.substr(0, end)) + std::string(kBreak);
    message.remove_prefix(end + kBreak.size());
  }
  return shown + printable(message);
}

}  // namespace

std::string printable(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const auto [code, length] = first_character(text);
    if (length == 0 || (length == 1 && commands_a_terminal(code))) {
      shown += fmt::format("\\x{:02x}", static_cast<uint8_t>(text[0]));
    } else if (commands_a_terminal(code)) {
      shown += fmt::format("\\u{:04x}", code);
    } else {
      shown += text.substr(0, length);
    }
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return shown;
}

Error::Error(std::string_view message) : std::runtime_error(printable_message(message)) {}

}  // namespace frit
