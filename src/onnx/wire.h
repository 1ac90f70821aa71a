// Protocol buffers as a sequence of fields. Whatever is malformed becomes a ModelError.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace frit::onnx {

class Field {
 public:
  enum class Encoding : uint8_t { kVarint, kFixed32, kFixed64, kBytes };

  Field(uint32_t number, Encoding encoding, uint64_t bits, std::string_view bytes)
      : number_(number), encoding_(encoding), bits_(bits), bytes_(bytes) {}

  uint32_t number() const { return number_; }
  int64_t integer() const;
  float real() const;
  /// A string or a nested message. The view points into the message being read.
  std::string_view bytes() const;
  /// Appends the bits of each element of a repeated field, which may be packed or not.
  void append_to(std::vector<int64_t>& elements, Encoding element) const;

 private:
  void expect_encoding(Encoding wanted) const;

  uint32_t number_;
  Encoding encoding_;
  uint64_t bits_;
  std::string_view bytes_;
};

/// Throws the ModelError for bytes that are no protocol buffer.
[[noreturn]] void malformed();

inline std::string_view as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

void for_each_field(std::string_view message, const std::function<void(const Field&)>& visit);

/// The last field with this number, as protocol buffers have it for a field that is not repeated.
std::optional<Field> find_field(std::string_view message, uint32_t number);
/// `find_text`, `find_integer` and `find_list` give an empty result or 0 if there is no such field.
std::string_view find_text(std::string_view message, uint32_t number);
int64_t find_integer(std::string_view message, uint32_t number);
std::vector<int64_t> find_list(std::string_view message, uint32_t number, Field::Encoding element);

}  // namespace frit::onnx
