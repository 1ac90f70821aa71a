// A user's operator as the compiler has it. The registry holds even a user's lowering as a
// decomposition, because an operand's elements can be read as sizes, and a number can be taken as
// an operand, only through a `graph::Expansion`.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "graph/expansion.h"
#include "plugin/callback.h"

namespace frit::op::detail {

struct UserDefinition {
  /// The operator's operands, attributes and rows, with no way to compute the operator.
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

/// What a call passes. A primitive or a host step has no absent inputs. So its operands are padded:
/// the call's operands and then its numbers, with a dummy for any that the call leaves out.
struct Passed {
  /// For each padded operand, 1 if the call gives the operand or number, and otherwise 0.
  graph::Integers is_given;
  int operand_count = 0;

  /// The input's position, or empty if this call leaves the input out. An input that the definition
  /// lacks is a Mistake.
  std::optional<int> find(const graph::OpDef& op, InputId input) const;
  /// As `find`, but an input that this call leaves out is a Mistake too.
  int position(const graph::OpDef& op, InputId input) const;
  std::optional<int> find_number(const graph::OpDef& op, std::string_view name) const;
  int number_position(const graph::OpDef& op, std::string_view name) const;
};

Passed passed_by(const graph::Call& call);
std::vector<graph::Handle> padded_operands(const graph::Expansion& call, const Passed& passed);

class Writer;
class Scratchpad;

/// Stands behind `op::Call` and its subclasses, for one run of a user's function.
struct CallState {
  CallState(Role its_role, const UserDefinition& definition, const graph::Call& its_call);
  /// Reads the operands that give sizes, so it may throw NeedsCut.
  CallState(Role its_role, const UserDefinition& definition, const graph::Expansion& its_call);

  void run(const std::function<void()>& work) const;
  /// Converts a size that a user's function gives, such as a size in a shape rule's result.
  /// Requires that the size's divisors are positive.
  sym::Expr checked(const Size& size) const;
  graph::Type checked(const Type& type) const;

  Role role;
  const graph::OpDef& op;
  const graph::Call& call;
  Passed passed;
  /// `layouts` and `contents` are indexed by operand.
  std::vector<std::string> layouts;
  std::vector<std::optional<graph::Shape>> contents;
  Scope scope = new_scope();
  const graph::Expansion* expansion = nullptr;
  Writer* writer = nullptr;
  Scratchpad* scratchpad = nullptr;
};

/// A decomposition into one primitive, which only this operator uses.
graph::Decomposition lowered_way(const DefinitionPtr& definition);
graph::NativeUse native_form(const DefinitionPtr& definition, graph::Expansion& call);
std::vector<graph::Handle> decompose(const UserDefinition& definition, graph::Expansion& call);

}  // namespace frit::op::detail
