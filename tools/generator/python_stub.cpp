// frit/ops.pyi: the types and docstrings of the functions that frit.ops makes at run time.
#include <span>

#include "generator.h"

namespace frit::generator {
namespace {

// An array is an operand too, so the overloads overlap, and the overloads for arrays come first.
constexpr std::string_view kPrelude = R"(# Generated from Frit's registry. Do not edit.
# mypy: disable-error-code="overload-overlap"
"""A function for each operator that has no body.

With a `frit.Value` among its operands it adds a node to their graph. Otherwise it runs at once.
"""

from collections.abc import Sequence
from typing import Any, Literal, Protocol, TypeAlias, overload

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from frit import Value

class _DLPack(Protocol):
    def __dlpack_device__(self) -> Any: ...

_Array: TypeAlias = ArrayLike | _DLPack
_Operand: TypeAlias = Value | _Array
# Beside a list of operands, these must not be sequences, or a mixed list could not be inferred.
_OneArray: TypeAlias = NDArray[Any] | np.generic | float | _DLPack
_OneOperand: TypeAlias = Value | _OneArray
_Out: TypeAlias = NDArray[Any] | _DLPack
_Integer: TypeAlias = int | np.integer[Any]
_Real: TypeAlias = float | np.floating[Any] | _Integer

def call(op: str, /, *operands: Any, **attributes: Any) -> Any:
    """Calls an operator by its name, such as "Add" or "com.example.Swish"."""
)";

// A way to use an operator's function: running at once, or adding a node.
struct Use {
  std::string_view operand;  // an alias of the prelude, less its underscore
  std::string_view result;
  std::string_view keywords;
  std::string_view explanation;
};

constexpr auto kUses = std::to_array<Use>({
    {"Array", "NDArray[Any]", "out: _Out | Sequence[_Out] | None = None, threads: int = 0",
     "Runs {} at once, on at most `threads` threads, into `out` if that is given."},
    {"Operand", "Value", "name: str | None = None",
     "Adds a node of {}, called `name`, to the graph of the operands."},
});

// How many results a call asks for.
struct Count {
  std::string_view results;
  bool is_tuple;
};

std::vector<Count> counts_of(const Signature& op) {
  if (op.has_one_output()) return {{"Literal[1] | None = None", false}};
  if (op.gives_one_result()) return {{"Literal[1] | None = None", false}, {"int", true}};
  return {{"Literal[1]", false}, {"int | None = None", true}};
}

std::string_view type_of(const AttributeInfo& attribute) {
  constexpr std::array kTypes{"_Integer",     "_Real",
                              "_Real",        "str",
                              "DTypeLike",    "Sequence[_Integer] | NDArray[Any]",
                              "_Array",       "Sequence[_Real] | NDArray[Any]",
                              "Sequence[str]"};
  return kTypes.at(static_cast<size_t>(attribute.type));
}

std::string default_of(const AttributeInfo& attribute) {
  const std::string text = cli::value_text(*attribute.default_value);
  return text.ends_with("inf") || text.ends_with("nan") ? "..." : text;
}

std::vector<std::string> parameters(const Signature& op, std::string_view operand) {
  std::vector<std::string> all;
  // Python cannot show a positional parameter that needs a value after a parameter with a default.
  bool follows_default = false;
  for (const NamedOperand& input : op.inputs) {
    const bool is_optional = input.arity == Arity::kOptional;
    all.push_back(
        op.is_variadic()
            ? fmt::format("*{0}: _One{1} | Sequence[_{1}]", input.word, operand)
            : fmt::format("{}: _{}{}", input.word, operand, is_optional ? " | None = None" : ""));
    follows_default = follows_default || is_optional;
  }
  for (const NamedAttribute& attribute : op.attributes) {
    std::string ending = follows_default && !op.is_variadic() ? " = ..." : "";
    if (!attribute.is_required) {
      ending = attribute.default_value ? " = " + default_of(attribute) : " | None = None";
      follows_default = true;
    }
    all.push_back(fmt::format("{}: {}{}", attribute.word, type_of(attribute), ending));
  }
  if (!op.is_variadic()) all.emplace_back("*");
  return all;
}

std::string docstring(const Signature& op, const Use& use) {
  std::string text = op.info.summary + "\n\n    " +
                     fmt::format(fmt::runtime(use.explanation), op.info.full_name());
  if (op.outputs.size() > 1) {
    std::vector<std::string> names;
    for (const NamedOperand& output : op.outputs) names.push_back(output.name);
    text += "\n    `results` says how many of these to give: " + join(names) + ".";
  }
  return text;
}

std::string declaration(const Signature& op, const Use& use, const Count& count) {
  return fmt::format(
      "\ndef {}(\n    {},\n    results: {}, {},\n) -> {}:\n    r\"\"\"{}\n    \"\"\"\n",
      avoiding(python_words(), op.info.function), join(parameters(op, use.operand), ",\n    "),
      count.results, use.keywords,
      count.is_tuple ? fmt::format("tuple[{}, ...]", use.result) : std::string(use.result),
      docstring(op, use));
}

}  // namespace

std::string python_stub(const Operators& all) {
  std::string text(kPrelude);
  for (const OperatorInfo& info : all) {
    const Signature op(info, python_words());
    // With no operand, the operator's function cannot find a graph.
    const auto uses = std::span(kUses).first(op.inputs.empty() ? 1 : kUses.size());
    const std::vector<Count> counts = counts_of(op);
    const std::string_view mark = uses.size() * counts.size() > 1 ? "\n@overload" : "";
    for (const Use& use : uses) {
      for (const Count& count : counts) text.append(mark).append(declaration(op, use, count));
    }
  }
  return text;
}

}  // namespace frit::generator
