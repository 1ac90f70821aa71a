// The dtype in which a single call computes, and the dtypes that its results may be written in. The
// rules are PyTorch's.
#pragma once

#include <optional>
#include <span>

#include "frit/graph.h"
#include "graph/op_def.h"

namespace frit::eager {

/// Whether the operand has the operator's one dtype.
bool shares_dtype(const graph::OpDef& op, int position);

/// The dtype of the operands that share the operator's one dtype. Empty if no operand shares that
/// dtype, or if the operator lists rows, which say exactly what the operator takes.
std::optional<DType> promoted_dtype(const graph::OpDef& op, std::span<const Operand> operands);

/// A scalar for an operand that is a number, in the dtype that suits its place.
Tensor number_operand(const graph::OpDef& op, std::span<const Operand> operands, int position,
                      std::optional<DType> promoted);

/// A result may become any dtype of its own kind, or of a higher kind. From low to high, the kinds
/// are bool, integer, float.
bool can_cast_result(DType from, DType to);

}  // namespace frit::eager
