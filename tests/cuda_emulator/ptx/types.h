// PTX's fundamental types and state spaces.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace emulator {

enum class Space : uint8_t { kGeneric, kRegister, kGlobal, kConstant, kShared, kLocal, kParameter };

struct Type {
  enum class Kind : uint8_t { kBits, kUnsigned, kSigned, kFloat, kBrainFloat, kPredicate };
  Kind kind = Kind::kBits;
  // The width of the whole type: 32 for f16x2.
  uint8_t bits = 32;
  // Whether the type holds two 16-bit numbers.
  bool packed = false;

  constexpr int bytes() const { return bits / 8; }
  constexpr bool is_signed() const { return kind == Kind::kSigned; }
  constexpr bool is_float() const { return kind == Kind::kFloat || kind == Kind::kBrainFloat; }
  constexpr bool is_predicate() const { return kind == Kind::kPredicate; }
  constexpr bool is_wide() const { return bits == 64; }
  constexpr Type element() const { return packed ? Type{kind, 16} : *this; }
  constexpr Type with_bits(int width) const { return {kind, static_cast<uint8_t>(width)}; }
  bool operator==(const Type&) const = default;
};

constexpr Type kPredicate{Type::Kind::kPredicate, 1};
constexpr Type kB32{Type::Kind::kBits, 32};
constexpr Type kB64{Type::Kind::kBits, 64};
constexpr Type kF16{Type::Kind::kFloat, 16};
constexpr Type kBf16{Type::Kind::kBrainFloat, 16};
constexpr Type kF32{Type::Kind::kFloat, 32};
constexpr Type kF64{Type::Kind::kFloat, 64};

// Both take a modifier without its dot.
std::optional<Type> type_named(std::string_view name);
std::optional<Space> space_named(std::string_view name);

}  // namespace emulator
