// A source graph built in code, for what ONNX cannot spell, and a whole model made of it.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "jit/module.h"

namespace frit::testing {

using graph::ValueId;
using Values = std::vector<ValueId>;

class SourceGraph {
 public:
  /// A body gets its parameters and then its captures, and returns its results.
  struct Body {
    int parameters = 0;
    Values captures;
    std::function<Values(SourceGraph&, const Values&)> build;
  };

  ValueId input(const std::string& name, DType dtype, std::vector<Dimension> shape);
  ValueId constant(const Tensor& tensor);
  ValueId integer(int64_t number);
  ValueId op(std::string_view name, const Values& operands, graph::Attributes attributes = {});
  Values control(std::string_view name, const Values& operands, const std::vector<Body>& bodies);

  std::unique_ptr<jit::Module> compile(const Values& outputs, Options options = {},
                                       std::shared_ptr<target::Target> target = nullptr);

 private:
  Values add(graph::Node node, size_t output_count);
  graph::Graph finish(const Values& outputs);

  graph::Graph graph_;
};

/// A body with no parameters whose one result is this int64.
SourceGraph::Body giving(int64_t number);

Tensor scalar_tensor(Scalar value);
Tensor integer_tensor(int64_t number);
/// The first element of the first output.
int64_t run_to_integer(jit::Module& model, const std::vector<Tensor>& inputs);

}  // namespace frit::testing
