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

/// The dtype that these share: a tensor's, or else the first of bool, int64 and float32 that suits
/// all the numbers. Empty if there are tensors, but none whose dtype is known.
std::optional<DType> shared_dtype(const std::vector<Given>& operands);

/// Floats round it. A number that is out of range, or no integer where one is needed, is an
/// InputError that opens with `user`, and so is a dtype that is unknown.
ConstantPtr number_constant(Scalar number, std::optional<DType> dtype, std::string_view user);

/// For the operand at this position, which is a number.
ConstantPtr operand_constant(const graph::OpDef& op, const std::vector<Given>& operands,
                             int position);

}  // namespace frit::builder
