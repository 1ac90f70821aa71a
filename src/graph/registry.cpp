#include "graph/registry.h"

#include <algorithm>
#include <mutex>
#include <set>

#include "base/fail.h"
#include "base/ranges.h"
#include "graph/rows.h"

namespace frit::graph {
namespace {

// A name has to serve as an identifier in C, C++ and Python.
bool is_identifier(std::string_view name) {
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  const auto is_part = [&](char c) {
    return is_digit(c) || c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
  };
  return !name.empty() && !is_digit(name[0]) && std::ranges::all_of(name, is_part);
}

std::string_view fault_in_operands(const std::vector<OperandDef>& operands) {
  for (size_t i = 0; i < operands.size(); ++i) {
    if (operands[i].arity >= Arity::kVariadic && i + 1 < operands.size()) {
      return "has a variadic operand that is not the last";
    }
    if (i > 0 && operands[i].arity == Arity::kRequired &&
        operands[i - 1].arity == Arity::kOptional) {
      return "has a required operand after an optional one";
    }
  }
  return {};
}

std::string_view fault_in_names(const OpDef& definition) {
  std::vector<std::string_view> names;
  for (const OperandDef& input : definition.inputs()) names.push_back(input.name);
  for (const AttributeDef& attribute : definition.attributes()) names.push_back(attribute.name);
  if (std::set(names.begin(), names.end()).size() < names.size()) {
    return "gives one name to two of its inputs and attributes";
  }
  for (const OperandDef& output : definition.outputs()) names.push_back(output.name);
  names.push_back(definition.short_name());
  return std::ranges::all_of(names, is_identifier) ? "" : "has a name that is not an identifier";
}

std::string_view fault_in_way(const OpDef& definition) {
  const bool is_primitive = definition.lowering() != nullptr;
  if (is_primitive == (definition.decomposition() != nullptr)) {
    return "must have exactly one way to be computed";
  }
  if (is_primitive != (definition.shape_rule() != nullptr)) {
    return "must have a shape rule if and only if it has a lowering";
  }
  if (definition.outputs().empty()) return "has no output";
  return is_primitive && definition.outputs().size() > 1 ? "can lower only one output" : "";
}

}  // namespace

void Registry::add_all(std::span<const OpDef> definitions) {
  const std::scoped_lock lock(mutex_);
  std::set<std::string_view> names;
  for (const OpDef& definition : definitions) {
    const bool is_new =
        !definitions_.contains(definition.name()) && names.insert(definition.name()).second;
    for (const std::string_view fault :
         {fault_in_way(definition), fault_in_names(definition),
          fault_in_operands(definition.inputs()), fault_in_operands(definition.outputs()),
          fault_in_rows(definition), std::string_view(is_new ? "" : "is there already")}) {
      if (!fault.empty()) fail<ModelError>("the definition of {} {}", definition.name(), fault);
    }
  }
  for (const OpDef& definition : definitions) definitions_.emplace(definition.name(), definition);
}

const OpDef* Registry::find(std::string_view name) const {
  const std::scoped_lock lock(mutex_);
  const auto found = definitions_.find(name);
  return found == definitions_.end() ? nullptr : &found->second;
}

std::vector<const OpDef*> Registry::all() const {
  const std::scoped_lock lock(mutex_);
  return map_to_vector(definitions_, [](const auto& entry) { return &entry.second; });
}

}  // namespace frit::graph
