// A user's operator as the compiler has it. Whatever its way, the registry holds a decomposition:
// only there can an operand's elements be read as sizes, and a number be had as an operand.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "graph/expansion.h"
#include "plugin/callback.h"

namespace frit::op::detail {

struct UserDefinition {
  /// Its operands, attributes and rows, with no way to compute it.
  graph::OpDef declared;
  /// Completes "the definition of X ...", for the first misuse of `OpDef`.
  std::string fault;
  std::function<void(const Call&)> check;
  std::function<Type(Inference&)> shape_rule;
  std::function<Scalar(Element&)> lowering;
  std::function<std::vector<Value>(Expansion&)> decomposition;
  std::function<NativeForm(Inference&)> form;
};

using DefinitionPtr = std::shared_ptr<const UserDefinition>;

/// What a call passes. A primitive or a host step has no absent inputs, so it gets a *slot* for
/// each operand and then for each number, with a dummy in those that are left out.
struct Passed {
  /// 1 or 0 for each slot.
  graph::Integers is_given;
  int operand_count = 0;

  /// An input that the definition lacks is a Mistake.
  std::optional<int> find(const graph::OpDef& op, InputId input) const;
  /// So is one that this call leaves out.
  int slot(const graph::OpDef& op, InputId input) const;
  std::optional<int> find_number(const graph::OpDef& op, std::string_view name) const;
  int number_slot(const graph::OpDef& op, std::string_view name) const;
};

Passed passed_by(const graph::Call& call);
std::vector<graph::Handle> fill_slots(const graph::Expansion& call, const Passed& passed);

class Writer;
class Scratchpad;

/// Stands behind `op::Call` and its subclasses, for one run of a user's function.
struct CallState {
  CallState(Role its_role, const UserDefinition& definition, const graph::Call& its_call);
  /// Reads the operands that give sizes, so it may throw NeedsCut.
  CallState(Role its_role, const UserDefinition& definition, const graph::Expansion& its_call);

  void run(const std::function<void()>& work) const;
  /// For the result of a shape rule. It requires that the size can be computed.
  sym::Expr checked(const Size& size) const;
  graph::Type checked(const Type& type) const;

  Role role;
  const graph::OpDef& op;
  const graph::Call& call;
  Passed passed;
  /// By operand.
  std::vector<std::string> layouts;
  std::vector<std::optional<graph::Shape>> contents;
  Scope scope = new_scope();
  const graph::Expansion* expansion = nullptr;
  Writer* writer = nullptr;
  Scratchpad* scratchpad = nullptr;
};

/// Adds a primitive that only this operator uses.
graph::Decomposition lowered_way(const DefinitionPtr& definition);
graph::NativeUse native_form(const DefinitionPtr& definition, graph::Expansion& call);
std::vector<graph::Handle> decompose(const UserDefinition& definition, graph::Expansion& call);

}  // namespace frit::op::detail
