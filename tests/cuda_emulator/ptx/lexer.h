// Splits PTX text into tokens, one at a time.
#pragma once

#include <string>
#include <string_view>

namespace emulator {

// A token is a name, a number, a string, a directive or modifier with its dot, or one character of
// punctuation. The token at the end of the text is empty.
class Lexer {
 public:
  explicit Lexer(std::string_view text) : text_(text) { next(); }

  std::string_view peek() const { return token_; }
  // The line of the token that `peek` returns.
  int line() const { return line_; }

  std::string_view next();
  // Consumes the next token if it is `token`.
  bool accept(std::string_view token);
  void expect(std::string_view token);
  // Consumes the tokens of the current line, for directives that end without a semicolon.
  void skip_line();
  [[noreturn]] void fail(const std::string& reason) const;

 private:
  char at(size_t position) const { return position < text_.size() ? text_[position] : '\0'; }
  void skip_space();
  size_t end_of_token() const;

  std::string_view text_;
  std::string_view token_;
  size_t position_ = 0;
  int line_ = 1;
};

inline bool is_digit(char character) { return character >= '0' && character <= '9'; }

inline bool is_name_character(char character) {
  const char lower = static_cast<char>(character | 0x20);
  return (lower >= 'a' && lower <= 'z') || is_digit(character) || character == '_' ||
         character == '$';
}

}  // namespace emulator
