#include "parameters.h"

#include <fmt/core.h>

#include <algorithm>
#include <climits>

#include "conversions.h"

namespace frit::python {
namespace {

// The parameters that every function has, after its operator's inputs and attributes.
enum class Option : uint8_t { kName, kResults, kOut, kThreads };

int count_from_python(const Role& role, nb::handle value) {
  const int64_t count = integer_from_python(role, value);
  if (count < 0 || count > INT_MAX) role.refuse(fmt::format("cannot be {}", count));
  return static_cast<int>(count);
}

void bind_option(Option option, const Role& role, nb::handle value, Arguments& bound) {
  switch (option) {
    case Option::kName: bound.name = name_from_python(value); break;
    case Option::kResults: bound.options.results = count_from_python(role, value); break;
    case Option::kOut: bound.out = value; break;
    case Option::kThreads: bound.options.threads = count_from_python(role, value); break;
  }
}

bool is_left_out(const Operand& operand) {
  return std::holds_alternative<std::monostate>(operand.content());
}

}  // namespace

Parameters::Parameters(OperatorInfo info, const nb::list& names)
    : info_(std::move(info)), op_(info_.full_name()) {
  for (const nb::handle name : names) {
    names_.push_back(name_from_python(name));
    keywords_.push_back(nb::borrow(name));
  }
}

const OperandInfo& Parameters::input_at(size_t position) const {
  return info_.inputs.at(std::min(position, info_.inputs.size() - 1));
}

Arguments Parameters::bind(const RawArguments& raw) const {
  Arguments bound;
  try {
    bind_all(raw, bound);
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", op_, error.what()));
  }
  return bound;
}

bool Parameters::has_variadic_input() const {
  return !info_.inputs.empty() && info_.inputs.back().arity >= Arity::kVariadic;
}

size_t Parameters::position_of(nb::handle keyword) const {
  // Keywords that are written in a call are interned, as the strings in `keywords_` are.
  auto found = std::ranges::find_if(keywords_, [&](nb::handle each) { return each.is(keyword); });
  if (found == keywords_.end()) {
    found = std::ranges::find_if(keywords_, [&](nb::handle each) { return each.equal(keyword); });
  }
  if (found != keywords_.end()) return found - keywords_.begin();
  std::string known;
  for (const std::string& name : names_) known += (known.empty() ? "" : ", ") + name;
  throw InputError(
      fmt::format("it has no parameter {}, only {}; in a graph, data of your own goes in a tag",
                  nb::repr(keyword).c_str(), known));
}

void Parameters::bind_one(size_t position, nb::handle value, Arguments& bound) const {
  if (value.is_none()) return;
  const size_t inputs = info_.inputs.size();
  const size_t own = inputs + info_.attributes.size();
  const std::string& name = names_[position];
  if (position >= own) {
    bind_option(static_cast<Option>(position - own), {"argument", name}, value, bound);
  } else if (position >= inputs) {
    const AttributeInfo& attribute = info_.attributes[position - inputs];
    bound.attributes.emplace(attribute.name, attribute_from_python({"attribute", name}, value,
                                                                   attribute.type, bound.borrowed));
  } else if (info_.inputs[position].arity < Arity::kVariadic) {
    bound.operands[position] = operand_from_python({"input", name}, value, bound.borrowed);
  } else if (is_list_or_tuple(value)) {
    for (const nb::handle each : value) {
      bound.operands.push_back(operand_from_python({"input", name}, each, bound.borrowed));
    }
  } else {
    bound.operands.push_back(operand_from_python({"input", name}, value, bound.borrowed));
  }
}

void Parameters::bind_all(const RawArguments& raw, Arguments& bound) const {
  const bool is_variadic = has_variadic_input();
  const size_t single_inputs = info_.inputs.size() - (is_variadic ? 1 : 0);
  const size_t positional = raw.values.size() - raw.keywords.size();
  const size_t most = info_.inputs.size() + (is_variadic ? 0 : info_.attributes.size());
  if (positional > most && !is_variadic) {
    throw InputError(
        fmt::format("it takes at most {} arguments by position, not {}", most, positional));
  }
  bound.operands.resize(single_inputs);
  for (size_t i = 0; i < positional; ++i) {
    if (is_variadic && i >= single_inputs && positional > most) {
      // Among several arguments, a list is one operand.
      bound.operands.push_back(
          operand_from_python({"input", names_[single_inputs]}, raw.values[i], bound.borrowed));
    } else {
      bind_one(i, raw.values[i], bound);
    }
  }
  for (size_t i = 0; i < raw.keywords.size(); ++i) {
    const size_t position = position_of(raw.keywords[i]);
    if (position < std::min(positional, most)) {
      Role{"argument", names_[position]}.refuse("is given twice");
    }
    bind_one(position, raw.values[positional + i], bound);
  }
  // Optional inputs at the end are simply not there, as in a file.
  while (!bound.operands.empty() && is_left_out(bound.operands.back()) &&
         input_at(bound.operands.size() - 1).arity == Arity::kOptional) {
    bound.operands.pop_back();
  }
}

}  // namespace frit::python
