// Attributes that give elements. Files and users have them as lists and texts, and nodes hold them
// as constants.
#pragma once

#include "graph/op_def.h"

namespace frit::graph {

/// The attribute as a scalar or a vector of int64, float32 or strings. Null for any other
/// attribute. Invalid UTF-8 is a ModelError that blames the node `origin`.
ConstantPtr as_constant(const Attribute& attribute, std::string_view origin);

/// A node's attribute in the type that its definition states.
Attribute as_written(const OpDef& op, std::string_view name, const Attribute& held);

}  // namespace frit::graph
