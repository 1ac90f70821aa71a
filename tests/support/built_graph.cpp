#include "support/built_graph.h"

#include "base/ranges.h"
#include "base/text.h"
#include "tensor/scalar.h"
#include "tensor/tensor.h"

namespace frit::testing {

Tensor tensor_of(DType dtype, std::vector<int64_t> shape, const Reals& elements) {
  Tensor tensor = Tensor::empty(dtype, std::move(shape));
  for (int64_t i = 0; i < tensor.size(); ++i) {
    Scalar::from_real(dtype, elements.at(i)).store(tensor.data(), i);
  }
  return tensor;
}

Tensor wavy(std::vector<int64_t> shape) {
  Reals elements(element_count(shape));
  for (int i = 0; i < count_of(elements); ++i) elements[i] = (((i * 37) % 101) - 50) / 51.0;
  return tensor_of(DType::kFloat32, std::move(shape), elements);
}

Reals elements_of(const Tensor& dense) {
  Reals elements(dense.size());
  for (int i = 0; i < count_of(elements); ++i) {
    elements[i] = Scalar::load(dense.dtype(), dense.data(), i).real();
  }
  return elements;
}

std::string bits_of(const Tensor& dense) {
  return std::string(dtype_name(dense.dtype())) + list_text(dense.shape()) +
         std::string(static_cast<const char*>(dense.data()),
                     byte_count(dense.dtype(), dense.shape()));
}

Reals evaluate(const Value& value, const Inputs& inputs) {
  Graph graph = value.graph();
  graph.output("output" + std::to_string(graph.outputs().size()), value);
  return elements_of(compile(graph).run(inputs).back().tensor);
}

Texts names_of(const std::vector<Node>& nodes) {
  return map_to_vector(nodes, [](const Node& node) { return node.name(); });
}

Texts ops_of(const Graph& graph) {
  return map_to_vector(graph.nodes(), [](const Node& node) { return node.op(); });
}

}  // namespace frit::testing
