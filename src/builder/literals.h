// The constants that plain numbers become in a graph.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "graph/op_def.h"
#include "tensor/constant.h"

namespace frit::builder {

/// An operand: a value or a tensor, a number, or neither if it is left out.
struct Given {
  bool is_tensor = false;
  std::optional<DType> dtype;
  /// A bool, an int64 or a float64.
  std::optional<Scalar> number;
};

/// The dtype that the operands share: a tensor's dtype, or else the first of bool, int64 and
/// float32 that suits all the numbers. Empty if there are tensors, but none whose dtype is known.
std::optional<DType> shared_dtype(const std::vector<Given>& operands);

/// Makes a scalar constant of `number`. A float dtype rounds the number. A number that is out of
/// range, or is not an integer where an integer is needed, is an InputError that opens with `user`.
/// An unknown dtype is such an error too.
ConstantPtr number_constant(Scalar number, std::optional<DType> dtype, std::string_view user);

/// Makes the constant for the operand at `position`, which must be a number.
ConstantPtr operand_constant(const graph::OpDef& op, const std::vector<Given>& operands,
                             int position);

}  // namespace frit::builder
