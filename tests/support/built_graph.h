// Short ways to feed and inspect a graph that is built through the public API.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "frit/graph.h"

namespace frit::testing {

using Sizes = std::vector<Dimension>;
using Reals = std::vector<double>;
using Texts = std::vector<std::string>;
using Operands = std::vector<Operand>;

Tensor tensor_of(DType dtype, std::vector<int64_t> shape, const Reals& elements);
/// float32 elements between -1 and 1, of which few are exact in fewer bits.
Tensor wavy(std::vector<int64_t> shape);
Reals elements_of(const Tensor& dense);
/// The tensor's dtype, shape and bytes.
std::string bits_of(const Tensor& dense);

/// Makes the value one more output of its graph, and then compiles and runs the graph.
Reals evaluate(const Value& value, const Inputs& inputs);

Texts names_of(const std::vector<Node>& nodes);
Texts ops_of(const Graph& graph);

/// The error's message, or an empty text if nothing is thrown. Errors of other kinds pass through.
template <typename Kind>
std::string message_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Kind& error) {
    return error.what();
  }
  return {};
}

}  // namespace frit::testing
