// Plain data as bytes, and back. Only the build that wrote the bytes reads them, so there is no
// format to keep: a struct is its fields in order, and an integer takes as few bytes as it needs.
// An operator goes by its name, and a constant by its position in a list that is stored apart.
#pragma once

#include <array>
#include <bit>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "graph/graph.h"
#include "jit/store/fields.h"
#include "loop/formula.h"

namespace frit::jit {

template <typename T>
concept Record = std::is_class_v<T> && std::is_aggregate_v<T>;
template <typename T>
concept Integer = std::is_integral_v<T> || std::is_enum_v<T>;

class ArchiveWriter {
 public:
  /// Gives what has been written, and begins another archive that shares the list of constants.
  std::string finish();
  const std::vector<ConstantPtr>& constants() const { return constants_; }

  void write(Integer auto number) { write_integer(static_cast<int64_t>(number)); }
  void write(double number) { write(std::bit_cast<int64_t>(number)); }
  void write(const Record auto& record) {
    std::apply([this](const auto&... fields) { (this->write(fields), ...); }, fields_of(record));
  }
  template <typename T>
  void write(const std::optional<T>& maybe) {
    write(maybe.has_value());
    if (maybe) write(*maybe);
  }
  template <typename T>
  void write(const std::shared_ptr<const T>& maybe) {
    write(maybe != nullptr);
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
  template <typename... Kinds>
  void write(const std::variant<Kinds...>& one) {
    write(one.index());
    std::visit([this](const auto& held) { this->write(held); }, one);
  }
  void write(const std::string& text);
  void write(const Scalar& scalar);
  void write(const sym::Expr& expr);
  void write(const sym::Atom& atom);
  void write(const loop::Formula& formula);
  void write(const exec::Attributes& attributes);
  void write(const ConstantPtr& constant);
  /// The operator that either of these two overloads gets must be built in.
  void write(const graph::OpDef* op);
  void write(const std::shared_ptr<const exec::NativeOperator>& op);

 private:
  void write_integer(int64_t number);

  std::string bytes_;
  /// An atom is spelled out once, and goes by its number from then on.
  std::map<sym::Atom, int> atoms_;
  std::vector<ConstantPtr> constants_;
  std::map<ConstantPtr, int> constant_positions_;
};

class ArchiveReader {
 public:
  /// `constants` are the writer's constants, in the writer's order.
  explicit ArchiveReader(std::string_view bytes, std::span<const ConstantPtr> constants = {})
      : rest_(bytes), constants_(constants) {}

  template <typename T>
  T next() {
    T value{};
    read(value);
    return value;
  }
  /// Whether anything that has been read refers to a constant that is null.
  bool lacks_constants() const { return lacks_constants_; }

 private:
  std::string_view take(size_t bytes);
  int64_t read_integer();

  template <Integer T>
  void read(T& number) {
    number = static_cast<T>(read_integer());
  }
  void read(double& number) { number = std::bit_cast<double>(read_integer()); }
  void read(Record auto& record) {
    std::apply([this](auto&... fields) { (this->read(fields), ...); }, fields_of(record));
  }
  template <typename T>
  void read(std::optional<T>& maybe) {
    if (next<bool>()) maybe = next<T>();
  }
  template <typename T>
  void read(std::shared_ptr<const T>& maybe) {
    if (next<bool>()) maybe = std::make_shared<const T>(next<T>());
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
  template <typename... Kinds>
  void read(std::variant<Kinds...>& one) {
    const auto index = next<size_t>();
    size_t kind = 0;
    ((kind++ == index ? read(one.template emplace<Kinds>()) : void()), ...);
  }
  void read(std::string& text);
  void read(Scalar& scalar);
  void read(sym::Expr& expr);
  void read(sym::Atom& atom);
  void read(loop::Formula& formula);
  void read(exec::Attributes& attributes);
  void read(ConstantPtr& constant);
  void read(const graph::OpDef*& op);
  void read(std::shared_ptr<const exec::NativeOperator>& op);

  std::string_view rest_;
  std::span<const ConstantPtr> constants_;
  std::vector<sym::Atom> atoms_;
  bool lacks_constants_ = false;
};

}  // namespace frit::jit
