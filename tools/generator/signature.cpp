// How an operator's names and defaults are spelled in each language.
#include <algorithm>
#include <cctype>
#include <cmath>
#include <limits>
#include <sstream>
#include <stdexcept>

#include "generator.h"

namespace frit::generator {
namespace {

constexpr std::string_view kNativeKeywords =
    "alignas alignof and and_eq asm auto bitand bitor bool break case catch char class compl "
    "concept const consteval constexpr constinit continue decltype default delete do double else "
    "enum explicit export extern false float for friend goto if inline int long mutable namespace "
    "new noexcept not not_eq nullptr operator or or_eq private protected public register requires "
    "restrict return short signed sizeof static struct switch template this throw true try typedef "
    "typeid typename typeof union unsigned using virtual void volatile while xor xor_eq ";
constexpr std::string_view kCommonMacros = "assert complex errno linux stderr stdin stdout unix ";
constexpr std::string_view kWrappersWords =
    "attributes bytes call detail given name operands options places plan results settings std "
    "threads";

constexpr std::string_view kPythonWords =
    "False None True and as assert async await break class continue def del elif else except "
    "finally for from global if import in is lambda nonlocal not or pass raise return try while "
    "with yield name out results threads";

std::string lower_case(std::string_view text) {
  std::string lower;
  for (const char letter : text) lower += static_cast<char>(std::tolower(letter));
  return lower;
}

bool is_list(const OperandInfo& operand) { return operand.arity >= Arity::kVariadic; }

}  // namespace

Words words_in(std::string_view text) {
  Words words;
  std::istringstream stream{std::string(text)};
  for (std::string word; stream >> word;) words.insert(word);
  return words;
}

const Words& native_words() {
  static const Words kWords =
      words_in(fmt::format("{}{}{}", kNativeKeywords, kCommonMacros, kWrappersWords));
  return kWords;
}

const Words& python_words() {
  static const Words kWords = words_in(kPythonWords);
  return kWords;
}

std::string avoiding(const Words& taken, std::string word) {
  while (taken.contains(word)) word += '_';
  return word;
}

Signature::Signature(const OperatorInfo& op, Words taken) : info(op) {
  const auto claim = [&](const std::string& word) {
    return *taken.insert(avoiding(taken, word)).first;
  };
  for (const OperandInfo& each : op.inputs) inputs.push_back({each, claim(lower_case(each.name))});
  for (const AttributeInfo& each : op.attributes) attributes.push_back({each, claim(each.name)});
  for (const OperandInfo& each : op.outputs) {
    outputs.push_back({each, claim(lower_case(each.name))});
  }
}

bool Signature::gives_one_result() const {
  const auto required = std::ranges::count(info.outputs, Arity::kRequired, &OperandInfo::arity);
  return !is_list(outputs.back()) && (required == 1 || outputs.size() == 1);
}

bool Signature::has_one_output() const { return outputs.size() == 1 && !is_list(outputs[0]); }

bool Signature::is_variadic() const {
  for (const auto* operands : {&info.inputs, &info.outputs}) {
    if (operands->size() > 1 && is_list(operands->back())) {
      throw std::runtime_error(info.full_name() + " has a list of operands after a single one, " +
                               "which the wrappers have no form for");
    }
  }
  return !inputs.empty() && is_list(inputs[0]);
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  return fmt::format("{}", fmt::join(parts, separator));
}

std::string native_literal(const AttributeValue& value) {
  if (const int64_t* integer = std::get_if<int64_t>(&value)) {
    if (*integer == std::numeric_limits<int64_t>::max()) return "INT64_MAX";
    if (*integer == std::numeric_limits<int64_t>::min()) return "INT64_MIN";
  }
  if (const double* real = std::get_if<double>(&value); real != nullptr && !std::isfinite(*real)) {
    if (std::isnan(*real)) return "__builtin_nan(\"\")";
    return *real > 0 ? "__builtin_inf()" : "-__builtin_inf()";
  }
  return cli::value_text(value);
}

bool is_list(const AttributeInfo& attribute) {
  using enum AttributeType;
  return attribute.type == kIntegers || attribute.type == kReals || attribute.type == kTexts;
}

bool holds_default(const AttributeInfo& attribute) {
  using enum AttributeType;
  return attribute.default_value && !is_list(attribute) && attribute.type != kTensor &&
         attribute.type != kDType;
}

std::string remark_on(const AttributeInfo& attribute) {
  if (attribute.is_required) return "  // required";
  if (!attribute.default_value) return "  // optional";
  return "  // by default " + cli::value_text(*attribute.default_value);
}

}  // namespace frit::generator
