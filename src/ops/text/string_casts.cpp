// Casts between strings and numbers.
#include <fmt/core.h>

#include <charconv>
#include <clocale>
#include <cmath>
#include <cstdlib>

#include "base/fail.h"
#include "base/utf8.h"
#include "ops/common.h"
#include "ops/native.h"
#include "tensor/strings.h"

namespace frit::ops {
namespace {

// Eight digits are what ONNX Runtime writes, for float64 too.
std::string number_text(Scalar number) {
  if (!is_float(number.dtype())) return number.to_string();
  if (std::isnan(number.real())) return "NaN";
  if (std::isinf(number.real())) return number.real() < 0 ? "-INF" : "INF";
  return fmt::format("{:.8g}", number.real());
}

template <typename Integer>
std::optional<Scalar> whole_number(std::string_view text, DType dtype) {
  Integer number = 0;
  const auto [end, error] =
      std::from_chars(text.begin() + (text.starts_with('+') ? 1 : 0), text.end(), number);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return Scalar::from_bits(dtype, static_cast<int64_t>(number));
}

// Integers are read exactly. Any other number goes by way of a float64, and then as in a Cast.
std::optional<Scalar> parse_number(std::string_view text, DType dtype) {
  text = text.substr(0, text.find_last_not_of(kWhitespace) + 1);
  if (text.empty()) return std::nullopt;
  text.remove_prefix(text.find_first_not_of(kWhitespace));
  if (!is_float(dtype) && !text.starts_with("+-")) {
    if (const auto number = whole_number<int64_t>(text, DType::kInt64)) return number->cast(dtype);
    if (const auto number = whole_number<uint64_t>(text, DType::kUInt64))
      return number->cast(dtype);
  }
  // Unlike from_chars, strtod gives the infinity or the zero for a number that is out of range.
  static auto* const kPlainLocale = newlocale(LC_ALL_MASK, "C", nullptr);
  char* end = nullptr;
  const double real = strtod_l(text.data(), &end, kPlainLocale);
  return end == text.end() ? std::optional(Scalar::from_real(dtype, real)) : std::nullopt;
}

void convert_strings(const exec::NativeCall& call) {
  const View& from = call.inputs[0];
  const View to = call.results[0]->view();
  Poller poller(call.cancellation);
  for (int64_t i = 0, count = from.size(); i < count; ++i) {
    poller.count_step();
    if (to.dtype == DType::kString) {
      elements_at<StringId>(to.data)[i] = call.strings.add(number_text(from.element(i)));
      continue;
    }
    const std::string_view text = call.strings.text(elements_at<StringId>(from.data)[i]);
    const std::optional<Scalar> number = parse_number(text, to.dtype);
    if (!number) {
      fail<InputError>("node {} cannot read {} as a number", call.origin, excerpt(text));
    }
    number->store(to.data, i);
  }
}

Handle cast_strings(Expansion& x) {
  const DType to = x.attribute<DType>("to");
  if (to == x.dtype(0)) return x.input(0);
  const auto convert = [&](Handle value, DType dtype) {
    return x.add_native({.operands = {value}, .results = {Type{dtype, x.shape(0)}}})[0];
  };
  if (is_narrow(x.dtype(0))) return convert(widen(x.input(0)), to);
  if (!is_narrow(to)) return convert(x.input(0), to);
  return call("Cast", {convert(x.input(0), DType::kFloat64)}, x.node().attributes);
}

}  // namespace

void add_string_casts(Registry& registry) {
  registry.add(OpDef("frit.CastStrings", "A Cast to or from strings.")
                   .input("X")
                   .output("Y")
                   .dtypes(kAnyType)
                   .required_attribute<DType>("to")
                   .attribute("saturate", 1)
                   .attribute("round_mode", "up")
                   .trait(Trait::kMakesCodes)
                   .decompose(cast_strings)
                   .kernel(convert_strings));
}

}  // namespace frit::ops
