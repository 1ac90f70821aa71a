// Reads a call's operands and attributes, and refuses a call in which they do not fit.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

#include "graph/expansion.h"

namespace frit::ops {

const std::string& input_name(const graph::Call& call, int operand);
/// Requires that the operand, if it is given, has this shape.
void require_shape(const graph::Inference& call, int operand, const graph::Shape& shape);

/// The operand, which must be given even if the operator's definition had to declare it optional.
graph::Handle needed_input(const graph::Expansion& call, int operand);
/// The operand, which must be given and must have this rank.
graph::Handle ranked_input(const graph::Expansion& call, int operand, int rank);
/// The operand, which must be given and is required to have this shape.
graph::Handle shaped_input(const graph::Expansion& call, int operand, const graph::Shape& shape);

/// The operand, which is required to have one element.
graph::Handle one_element_input(const graph::Expansion& call, int operand);
/// The operand's only element, as a scalar.
graph::Handle scalar_input(const graph::Expansion& call, int operand);
/// The operand's only element, as a size.
sym::Expr size_input(const graph::Expansion& call, int operand);
/// The operand, a vector [C], reshaped to [C, 1, ...] so that it broadcasts along axis 1 of `x`.
graph::Handle per_channel(const graph::Expansion& call, int operand, graph::Handle x);
/// Requires that `operand` broadcasts to `shape` without enlarging it.
void require_fits(const graph::Inference& call, const graph::Shape& operand,
                  const graph::Shape& shape);

/// The constant of an attribute that gives elements. Null if the attribute is left out or empty.
ConstantPtr elements_attribute(const graph::Call& call, std::string_view name);
/// The elements of whichever one of these attributes has any.
ConstantPtr one_of_attributes(const graph::Call& call,
                              std::initializer_list<std::string_view> names);

/// A copy of a constant's elements, which have this type in memory. Empty for null.
template <typename Element>
std::vector<Element> to_vector(const ConstantPtr& constant) {
  if (!constant) return {};
  const Memory memory = constant->data();
  const auto* first = reinterpret_cast<const Element*>(memory.get());
  return {first, first + constant->size()};
}

/// Refuses an attribute that is not one of these words.
void check_choice(const graph::Call& call, std::string_view attribute,
                  std::initializer_list<std::string_view> choices);

}  // namespace frit::ops
