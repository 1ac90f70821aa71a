// The arguments of one single call, checked. Nothing here compiles, or reads any elements except
// the elements of operands that give sizes.
#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "frit/plan.h"
#include "graph/op_def.h"

namespace frit::eager {

struct CheckedCall {
  /// A tensor that the call's graph takes.
  struct Input {
    std::string name;
    Tensor tensor;
    /// The dtype in which the operator gets the tensor.
    DType dtype;
    /// The tensor's position among the caller's operands, if the memory is the caller's.
    std::optional<int> operand;
    bool gives_sizes = false;
  };

  /// Checks, in this order: that operands are there, their dtypes, the attributes' values, and
  /// shapes. Without `given` results, the options say how many results there are.
  CheckedCall(std::string_view op, const std::vector<Operand>& operands,
              const Attributes& attributes, std::span<const Tensor> given,
              const CallOptions& options);

  /// Refuses tensors that the operator's results cannot be written to.
  void check_results(const std::vector<Tensor>& given) const;
  bool can_plan() const { return !results.empty(); }

  /// The call as a node, whose input ids are positions in `inputs`.
  graph::Node node;
  std::vector<Input> inputs;
  int operand_count = 0;
  /// The results' types. Empty unless the call can be planned.
  std::vector<TensorType> results;
  int threads = 1;
  /// Where the call runs: on a GPU if any operand or result is there.
  Device device;

 private:
  void add_operands(const std::vector<Operand>& operands, std::optional<DType> promoted);
  void add_numbers();
  void infer();
};

/// Refuses `given` if its shape differs from `type`'s, if `type`'s dtype cannot be cast to its
/// dtype, or if its elements may share memory.
void check_result(const graph::OpDef& op, const TensorType& type, const Tensor& given);

}  // namespace frit::eager
