// The arguments of one single call, checked. Nothing here compiles, or reads an element other than
// those of operands that give sizes.
#pragma once

#include <optional>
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
    /// The dtype in which the operator gets it.
    DType dtype;
    /// Its position among the caller's operands, if the memory is the caller's.
    std::optional<int> operand;
    bool gives_sizes = false;
  };

  /// Checks, in this order: that operands are there, their dtypes, the attributes' values, and
  /// shapes. Where `result_count` is 0, the options say how many results there are.
  CheckedCall(std::string_view op, const std::vector<Operand>& operands,
              const Attributes& attributes, int result_count, const CallOptions& options);

  /// Refuses results that the operator cannot be written to.
  void check_results(const std::vector<Tensor>& given) const;
  bool can_plan() const { return !results.empty(); }

  /// Its inputs are positions in `inputs`.
  graph::Node node;
  std::vector<Input> inputs;
  int operand_count = 0;
  /// Empty unless it can plan.
  std::vector<TensorType> results;
  int threads = 1;

 private:
  void add_operands(const std::vector<Operand>& operands, std::optional<DType> promoted);
  void add_numbers();
  void infer();
};

/// Refuses a result that has another shape, or a dtype that this one cannot be cast to.
void check_result(const graph::OpDef& op, const TensorType& type, const Tensor& given);

}  // namespace frit::eager
