// The files that are generated from the registry, and what their writers share.
#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "cli/operator_text.h"
#include "frit/operators.h"

namespace frit::generator {

using Operators = std::vector<OperatorInfo>;

// These three writers take the operators that have a function and no body.
std::string cpp_wrappers(const Operators& all);
std::string c_wrappers(const Operators& all);
std::string python_stub(const Operators& all);

std::string reference(const Operators& all);

/// The words that a language keeps for itself, and the words that the generated code uses.
using Words = std::set<std::string, std::less<>>;
Words words_in(std::string_view text);
/// The taken words of both C and C++, since the C wrappers compile as either language.
const Words& native_words();
const Words& python_words();

/// The word itself if it is free, and otherwise with underscores after it.
std::string avoiding(const Words& taken, std::string word);

template <typename Info>
struct Named : Info {
  /// The name that a wrapper uses. No other operand or attribute of the operator has this name.
  std::string word;
};
using NamedOperand = Named<OperandInfo>;
using NamedAttribute = Named<AttributeInfo>;

/// An operator, spelled for one language. Operands are in lower case.
struct Signature {
  Signature(const OperatorInfo& op, Words taken);

  /// Whether a call that does not say how many results it wants gets a single result.
  bool gives_one_result() const;
  /// Whether no call can get more than one result.
  bool has_one_output() const;
  /// Whether the operator takes a list of operands. The operator then takes no other operand.
  bool is_variadic() const;

  const OperatorInfo& info;
  std::vector<NamedOperand> inputs;
  std::vector<NamedAttribute> attributes;
  std::vector<NamedOperand> outputs;
};

std::string join(const std::vector<std::string>& parts, std::string_view separator = ", ");

bool is_list(const AttributeInfo& attribute);
/// A number or a text, as C and C++ write it.
std::string native_literal(const AttributeValue& value);
/// Whether a wrapper's struct starts out with the default itself. A list or a tensor starts out
/// empty, and is passed on only once it is set.
bool holds_default(const AttributeInfo& attribute);
/// The attribute's default, or whether the attribute is required, as an end-of-line comment.
std::string remark_on(const AttributeInfo& attribute);

}  // namespace frit::generator
