// docs/operators.md: a line for each operator.
#include <algorithm>

#include "generator.h"

namespace frit::generator {
namespace {

constexpr std::string_view kPrelude = R"(# Operators

`make operators` writes this page from the registry. `frit ops NAME` shows one operator in full, with
its rows of dtypes and layouts. [Limits](limits.md) lists what Frit refuses, and the meanings that
ONNX leaves open.

- The call is Python's, in `frit.ops`. C++ has the same names in `frit::ops`, and C after `frit_`.
  `?` marks what may be left out, and `...` a list of operands.
- The operators of `ai.onnx.ml`, and those that ONNX Runtime adds to ONNX, have no functions of their
  own. The generic calls reach them, by full name only.
- The operators of [sequences, optionals and maps](dtypes.md), such as SequenceAt and ZipMap, run only in
  ONNX files, and are not listed.
- The *plain* dtypes are bool, the integers of 8 to 64 bits and the floats of 16 to 64 bits.
  [Dtypes](dtypes.md) has the *narrow* ones, and strings.
- A *lowering* is a loop that fuses with its neighbours, and a *decomposition* is made of other
  operators. A *native* kernel does not fuse.
- *No plan* marks an operator whose results' sizes depend on data. No call with strings has a plan either.

| Operator | Call | Dtypes | Way | Meaning |
|---|---|---|---|---|
)";

using DTypes = std::set<DType>;

DTypes from_to(DType first, DType last) {
  DTypes all;
  for (int i = static_cast<int>(first); i <= static_cast<int>(last); ++i) {
    all.insert(static_cast<DType>(i));
  }
  return all;
}

// The dtypes of the first input that differs between rows, or else of the first input.
DTypes main_dtypes(const OperatorInfo& info) {
  DTypes first;
  for (size_t input = 0; input < info.inputs.size(); ++input) {
    DTypes all;
    for (const Row& row : info.rows) {
      all.insert(row.inputs[input].dtypes.begin(), row.inputs[input].dtypes.end());
    }
    if (all.size() > info.rows[0].inputs[input].dtypes.size()) return all;
    if (input == 0) first = all;
  }
  return first;
}

std::string dtypes_text(DTypes dtypes) {
  using enum DType;
  const std::pair<const char*, DTypes> families[] = {
      {"any", from_to(kBool, kString)},
      {"plain", from_to(kBool, kFloat64)},
      {"narrow", from_to(kFloat8E4M3FN, kUInt2)},
      {"float8", from_to(kFloat8E4M3FN, kFloat8E5M2FNUZ)},
      {"numbers", from_to(kInt8, kFloat64)},
      {"floats", from_to(kFloat16, kFloat64)},
      {"integers", from_to(kInt8, kUInt64)},
      {"signed", from_to(kInt8, kInt64)},
      {"unsigned", from_to(kUInt8, kUInt64)},
  };
  std::vector<std::string> words;
  for (const auto& [name, members] : families) {
    if (!std::ranges::includes(dtypes, members)) continue;
    words.emplace_back(name);
    for (const DType member : members) dtypes.erase(member);
  }
  for (const DType dtype : dtypes) words.emplace_back(dtype_name(dtype));
  return words.empty() ? "no input" : join(words);
}

std::string operand_text(const NamedOperand& operand) {
  if (operand.arity >= Arity::kVariadic) return operand.word + "...";
  return operand.word + (operand.arity == Arity::kOptional ? "?" : "");
}

std::string call_text(const OperatorInfo& info) {
  if (info.way == OperatorInfo::Way::kControlFlow) return "see [control flow](control-flow.md)";
  const Signature op(info, python_words());
  std::vector<std::string> arguments;
  if (info.function.empty()) arguments.push_back('"' + info.full_name() + '"');
  for (const NamedOperand& input : op.inputs) arguments.push_back(operand_text(input));
  for (const NamedAttribute& each : op.attributes) {
    arguments.push_back(each.default_value ? each.word + "=" + cli::value_text(*each.default_value)
                                           : each.word + (each.is_required ? "" : "?"));
  }
  std::vector<std::string> results;
  for (const NamedOperand& output : op.outputs) results.push_back(operand_text(output));
  return fmt::format("`{}({}){}`", info.function.empty() ? "call" : info.function, join(arguments),
                     op.has_one_output() ? "" : " -> " + join(results));
}

std::string escaped(std::string_view prose) {
  std::string text;
  for (const char letter : prose) {
    if (letter == '|' || letter == '*') text += '\\';
    text += letter;
  }
  return text;
}

}  // namespace

std::string reference(const Operators& all) {
  std::string text(kPrelude);
  for (const OperatorInfo& info : all) {
    const bool counts = !info.can_plan && info.way != OperatorInfo::Way::kControlFlow;
    text += fmt::format("| {} | {} | {} | {}{} | {} |\n", info.full_name(), call_text(info),
                        dtypes_text(main_dtypes(info)), cli::way_name(info.way),
                        counts ? ", no plan" : "", escaped(info.summary));
  }
  return text;
}

}  // namespace frit::generator
