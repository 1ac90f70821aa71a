// Plain data as bytes, and back. Only the build that wrote them reads them, so there is no format
// to keep: a struct is its fields in order, and a number its bytes.
#pragma once

#include <array>
#include <concepts>
#include <cstring>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "base/fail.h"
#include "sym/expr.h"
#include "tensor/scalar.h"

namespace frit::jit {

/// How many fields a struct has, if it may be archived. A wrong count does not compile.
template <typename T>
inline constexpr int kFieldCount = 0;

template <typename T>
concept Record = kFieldCount<std::remove_const_t<T>> > 0;
template <typename T>
concept Number = std::is_arithmetic_v<T> || std::is_enum_v<T>;

// clang-format off
template <Record T>
auto fields_of(T& x) {
  constexpr int kCount = kFieldCount<std::remove_const_t<T>>;
  if constexpr (kCount == 1) { auto& [a] = x; return std::tie(a); }
  if constexpr (kCount == 2) { auto& [a, b] = x; return std::tie(a, b); }
  if constexpr (kCount == 3) { auto& [a, b, c] = x; return std::tie(a, b, c); }
  if constexpr (kCount == 4) { auto& [a, b, c, d] = x; return std::tie(a, b, c, d); }
  if constexpr (kCount == 5) { auto& [a, b, c, d, e] = x; return std::tie(a, b, c, d, e); }
  if constexpr (kCount == 6) { auto& [a, b, c, d, e, f] = x; return std::tie(a, b, c, d, e, f); }
  if constexpr (kCount == 8) {
    auto& [a, b, c, d, e, f, g, h] = x;
    return std::tie(a, b, c, d, e, f, g, h);
  }
  if constexpr (kCount == 9) {
    auto& [a, b, c, d, e, f, g, h, i] = x;
    return std::tie(a, b, c, d, e, f, g, h, i);
  }
  if constexpr (kCount == 11) {
    auto& [a, b, c, d, e, f, g, h, i, j, k] = x;
    return std::tie(a, b, c, d, e, f, g, h, i, j, k);
  }
}
// clang-format on

class ArchiveWriter {
 public:
  const std::string& bytes() const { return bytes_; }

  void write(const Number auto& number) {
    bytes_.append(reinterpret_cast<const char*>(&number), sizeof number);
  }
  void write(const Record auto& record) {
    std::apply([&](const auto&... fields) { (write(fields), ...); }, fields_of(record));
  }
  template <typename T>
  void write(const std::optional<T>& maybe) {
    write(maybe.has_value());
    if (maybe) write(*maybe);
  }
  template <typename T>
  void write(const std::vector<T>& items) {
    write(items.size());
    for (const T& item : items) write(item);
  }
  template <typename T, size_t kSize>
  void write(const std::array<T, kSize>& items) {
    for (const T& item : items) write(item);
  }
  void write(const std::string& text);
  void write(const Scalar& scalar);
  void write(const sym::Expr& expr);
  void write(const sym::Atom& atom);

 private:
  std::string bytes_;
  /// An atom is spelled out once, and goes by its number from then on.
  std::map<sym::Atom, int> atoms_;
};

class ArchiveReader {
 public:
  explicit ArchiveReader(std::string_view bytes) : rest_(bytes) {}

  template <typename T>
  T next() {
    T value{};
    read(value);
    return value;
  }

 private:
  std::string_view take(size_t bytes);

  void read(Number auto& number) {
    std::memcpy(&number, take(sizeof number).data(), sizeof number);
  }
  void read(Record auto& record) {
    std::apply([&](auto&... fields) { (read(fields), ...); }, fields_of(record));
  }
  template <typename T>
  void read(std::optional<T>& maybe) {
    if (next<bool>()) maybe = next<T>();
  }
  template <typename T>
  void read(std::vector<T>& items) {
    items.resize(next<size_t>());
    for (T& item : items) read(item);
  }
  template <typename T, size_t kSize>
  void read(std::array<T, kSize>& items) {
    for (T& item : items) read(item);
  }
  void read(std::string& text);
  void read(Scalar& scalar);
  void read(sym::Expr& expr);
  void read(sym::Atom& atom);

  std::string_view rest_;
  std::vector<sym::Atom> atoms_;
};

template <>
inline constexpr int kFieldCount<sym::Symbol> = 2;
template <>
inline constexpr int kFieldCount<sym::Term> = 2;

}  // namespace frit::jit
