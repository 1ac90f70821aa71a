// StringNormalizer. Case follows Unicode's mappings of one character to one, whatever locales the
// machine has.
#include <algorithm>
#include <clocale>
#include <cwctype>

#include "base/fail.h"
#include "base/utf8.h"
#include "ops/common.h"
#include "ops/native.h"
#include "tensor/strings.h"

namespace frit::ops {
namespace {

enum class Case : uint8_t { kSame, kLower, kUpper };

// The locale is never freed, like the registry.
locale_t unicode_locale() {
  static auto* const kLocale = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  if (kLocale != nullptr) return kLocale;
  throw UnsupportedError("changing the case of a string needs the C library's locale C.UTF-8");
}

std::string in_case(std::string_view text, Case wanted) {
  if (wanted == Case::kSame) return std::string(text);
  const auto convert = wanted == Case::kLower ? towlower_l : towupper_l;
  std::string changed;
  while (!text.empty()) {
    const auto [code, length] = first_character(text);
    append_character(changed, convert(code, unicode_locale()));
    text.remove_prefix(length);
  }
  return changed;
}

Case compared_case(bool is_case_sensitive) {
  return is_case_sensitive ? Case::kSame : Case::kLower;
}

// The stop words as they are compared, in the order of their ids.
ConstantPtr sorted_stop_words(const Expansion& x) {
  std::vector<StringId> ids;
  if (const ConstantPtr words = elements_attribute(x, "stopwords")) {
    const Tensor given = words->to_tensor();
    for (const std::string_view word : given.strings()) {
      ids.push_back(string_id(in_case(word, compared_case(x.flag("is_case_sensitive")))));
    }
  }
  std::ranges::sort(ids);
  return Constant::of(DType::kUInt64, ids);
}

graph::NativeUse string_normalizer(Expansion& x) {
  Shape shape = x.shape(0);
  if (shape.empty() || shape.size() > 2) x.invalid("needs an input of shape [C] or [1, C]");
  if (shape.size() == 2)
    x.env().require(sym::equal(shape[0], 1), "an input of shape [C] or [1, C]");
  const ConstantPtr stop_words = sorted_stop_words(x);
  shape.back() = stop_words->size() > 0 ? x.count() : sym::max(shape.back(), 1);
  return {.operands = {x.input(0), x.builder().constant(stop_words)},
          .results = {Type{DType::kString, shape}}};
}

void normalize_strings(const exec::NativeCall& call) {
  const std::string& action = call.attribute<std::string>("case_change_action");
  Case wanted = Case::kSame;
  if (action != "NONE") wanted = action == "LOWER" ? Case::kLower : Case::kUpper;
  const Case compared = compared_case(call.flag("is_case_sensitive"));
  const std::span<const StringId> stop_words = elements_of<StringId>(call.inputs[1]);
  Poller poller(call.cancellation);
  std::vector<StringId> kept;
  for (const std::string_view text : texts_of(call, 0)) {
    poller.count_step();
    if (!stop_words.empty() &&
        std::ranges::binary_search(stop_words, string_id(in_case(text, compared))))
      continue;
    kept.push_back(call.strings.add(in_case(text, wanted)));
  }
  if (kept.empty()) kept.push_back(string_id(""));
  std::ranges::copy(kept,
                    elements_at<StringId>(call.results[0]->resize_like(
                        call.inputs[0], count_of(call.inputs[0].shape) - 1, std::ssize(kept))));
}

void check_normalizer(const graph::Call& call) {
  check_choice(call, "case_change_action", {"LOWER", "UPPER", "NONE"});
  if (!call.has_attribute("locale")) return;
  const std::string& locale = call.attribute<std::string>("locale");
  const std::string language = locale.substr(0, locale.find_first_of("_-."));
  // These languages pair the dotted and the dotless i otherwise.
  if (language == "tr" || language == "az") call.unsupported("has the locale " + locale);
}

}  // namespace

void add_normalizer(Registry& registry) {
  registry.add(OpDef("StringNormalizer", "Drops stop words, and changes the case of the others.")
                   .input("X")
                   .output("Y")
                   .dtypes(kStringType)
                   .attribute("case_change_action", "NONE")
                   .attribute("is_case_sensitive", 0)
                   .optional_attribute<std::string>("locale")
                   .elements<Texts>("stopwords")
                   .check(check_normalizer)
                   .trait(Trait::kCounts)
                   .native(string_normalizer, normalize_strings));
}

}  // namespace frit::ops
