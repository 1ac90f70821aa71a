#include "ptx/lexer.h"

#include <algorithm>

#include "ptx/syntax.h"

namespace emulator {

std::string_view Lexer::next() {
  const std::string_view current = token_;
  skip_space();
  const size_t end = end_of_token();
  token_ = text_.substr(position_, end - position_);
  position_ = end;
  return current;
}

bool Lexer::accept(std::string_view token) {
  if (token_ != token) return false;
  next();
  return true;
}

void Lexer::expect(std::string_view token) {
  if (!accept(token)) fail("expected '" + std::string(token) + "'");
}

void Lexer::skip_line() {
  for (const int first = line_; line_ == first && !token_.empty();) next();
}

void Lexer::fail(const std::string& reason) const {
  throw InvalidPtx(line_, reason + ", at '" + std::string(token_) + "'");
}

void Lexer::skip_space() {
  while (position_ < text_.size()) {
    const char character = at(position_);
    size_t end = position_ + 1;
    if (character == '/' && at(end) == '/') {
      end = std::min(text_.find('\n', end), text_.size());
    } else if (character == '/' && at(end) == '*') {
      end = std::min(text_.find("*/", end + 1), text_.size() - 2) + 2;
      line_ += std::count(text_.begin() + position_, text_.begin() + end, '\n');
    } else if (character == '\n') {
      ++line_;
    } else if (character != ' ' && character != '\t' && character != '\r') {
      return;
    }
    position_ = end;
  }
}

size_t Lexer::end_of_token() const {
  if (position_ == text_.size()) return position_;
  const char first = at(position_);
  size_t end = position_ + 1;
  if (first == '"') return std::min(text_.find('"', end), text_.size() - 1) + 1;
  if (is_digit(first)) {
    bool decimal = false;
    for (;; ++end) {
      decimal |= at(end) == '.';
      const bool exponent_sign =
          decimal && (at(end - 1) | 0x20) == 'e' && (at(end) == '-' || at(end) == '+');
      if (!is_name_character(at(end)) && at(end) != '.' && !exponent_sign) return end;
    }
  }
  if (!is_name_character(first) && first != '%' && first != '.') return end;
  while (true) {
    if (first == '.' && at(end) == ':' && at(end + 1) == ':') end += 2;
    if (!is_name_character(at(end))) return end;
    ++end;
  }
}

}  // namespace emulator
