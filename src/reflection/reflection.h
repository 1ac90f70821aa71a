// Converts between the public view of an operator and its definition. The bodies of
// frit/operators.h are here too.
#pragma once

#include <optional>
#include <string_view>

#include "frit/operators.h"
#include "graph/op_def.h"

namespace frit::reflection {

/// Finds a definition by the rules of `find_operator`.
const graph::OpDef& find_definition(std::string_view name);

/// The name of the operator's typed wrappers, such as "conv2d" for Conv2D.
std::string function_name(const graph::OpDef& definition);

/// Converts attributes to the types that the definition wants, where they convert exactly. Tensors
/// are copied. What is still wrong is left for `conform_to_definition` to refuse.
graph::Attributes to_graph_attributes(const graph::OpDef& definition, const Attributes& given);
AttributeValue to_public_attribute(const graph::Attribute& attribute);

/// How many results a call gives, by the rules of `NodeOptions::results`. `parts` is the length of
/// the last operand, if that operand is a known vector of sizes.
int result_count(const graph::OpDef& definition, const graph::Attributes& attributes,
                 std::optional<int64_t> parts, std::optional<int> asked);

/// Whether a scalar for this input must become a vector. ONNX mostly wants a vector even for one
/// size or axis.
bool wants_vector(const graph::OperandDef& input);

/// A constant that owns a dense copy of the tensor's elements.
ConstantPtr to_constant(const Tensor& tensor);

}  // namespace frit::reflection
