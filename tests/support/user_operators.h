// What the tests of frit/op.h share. Definitions stay for good, so each definition has its own
// name.
#pragma once

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "base/ranges.h"
#include "frit/op.h"
#include "frit/plan.h"
#include "support/test_graph.h"

namespace frit::testing {

using Numbers = std::vector<double>;

inline std::string new_operator_name() {
  static int count = 0;
  return "test.Op" + std::to_string(++count);
}

/// A definition from `x` to `y` that still needs a way to be computed.
inline op::OpDef unary_definition(const std::string& name) {
  return op::OpDef(name, "For a test.").input("x").output("y");
}

inline Tensor shaped(DType dtype, std::vector<int64_t> shape, const Numbers& values) {
  const auto flat = std::make_shared<Tensor>(tensor_of(dtype, values));
  return {dtype, std::move(shape), flat->data(), {}, flat};
}

/// Runs an operator on inputs of unknown sizes, as a model. Gives the operator's first result.
inline Numbers run_in_graph(const std::string& name, const std::vector<Tensor>& tensors,
                            const Attributes& attributes = {}, const Options& options = {}) {
  Graph graph;
  Inputs inputs;
  std::vector<Operand> operands;
  for (const Tensor& tensor : tensors) {
    const std::string input = "input" + std::to_string(operands.size());
    operands.emplace_back(
        graph.input(input, tensor.dtype(), std::vector<Dimension>(tensor.shape().size(), "")));
    inputs.emplace(input, tensor);
  }
  graph.output("y", graph.call(name, operands, attributes)[0]);
  return values_of(compile(graph, options).run(inputs)[0].tensor);
}

/// Expects an error of exactly this kind, whose message has each of the parts.
template <typename Kind, typename Work>
void expect_refusal(const std::vector<std::string>& parts, const Work& work) {
  try {
    work();
    ADD_FAILURE() << "no error, where one should say: " << parts.back();
  } catch (const Error& error) {
    const std::string message = error.what();
    EXPECT_NE(dynamic_cast<const Kind*>(&error), nullptr) << message;
    for (const std::string& part : parts)
      EXPECT_NE(message.find(part), std::string::npos) << message;
  }
}

}  // namespace frit::testing
