#include "ptx/types.h"

#include <unordered_map>

namespace emulator {

std::optional<Type> type_named(std::string_view name) {
  using enum Type::Kind;
  static const auto& types =
      *new std::unordered_map<std::string_view, Type>{{"b8", {kBits, 8}},
                                                      {"b16", {kBits, 16}},
                                                      {"b32", {kBits, 32}},
                                                      {"b64", {kBits, 64}},
                                                      {"u8", {kUnsigned, 8}},
                                                      {"u16", {kUnsigned, 16}},
                                                      {"u32", {kUnsigned, 32}},
                                                      {"u64", {kUnsigned, 64}},
                                                      {"s8", {kSigned, 8}},
                                                      {"s16", {kSigned, 16}},
                                                      {"s32", {kSigned, 32}},
                                                      {"s64", {kSigned, 64}},
                                                      {"f16", kF16},
                                                      {"f16x2", {kFloat, 32, true}},
                                                      {"bf16", kBf16},
                                                      {"bf16x2", {kBrainFloat, 32, true}},
                                                      {"f32", kF32},
                                                      {"f64", kF64},
                                                      {"pred", {kPredicate, 1}}};
  const auto found = types.find(name);
  return found == types.end() ? std::nullopt : std::optional(found->second);
}

std::optional<Space> space_named(std::string_view name) {
  if (name == "reg") return Space::kRegister;
  if (name == "global") return Space::kGlobal;
  if (name == "const") return Space::kConstant;
  if (name == "shared" || name == "shared::cta") return Space::kShared;
  if (name == "local") return Space::kLocal;
  if (name == "param") return Space::kParameter;
  return std::nullopt;
}

}  // namespace emulator
