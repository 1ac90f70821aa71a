// Builds a small convolutional network in C++, compiles it once, and runs it on images of two
// sizes. Given a path, it also saves the network there as ONNX.
#include <frit/ops.h>

#include <cstdio>

namespace {

constexpr int64_t kChannels = 3;
constexpr int64_t kFilters = 8;
constexpr int64_t kClasses = 4;

// Repeatable numbers in [-1, 1], in the place of trained weights and real images.
frit::Tensor made_up(const std::vector<int64_t>& shape) {
  const frit::Tensor tensor = frit::Tensor::empty(frit::DType::kFloat32, shape);
  auto* elements = static_cast<float*>(tensor.data());
  for (int64_t i = 0; i < tensor.size(); ++i) {
    elements[i] = static_cast<float>((i * i + 3 * i) % 17 - 8) / 8;
  }
  return tensor;
}

frit::Graph network() {
  namespace ops = frit::ops;
  frit::Graph graph;
  const std::vector<frit::Dimension> shape{"batch", kChannels, "height", "width"};
  frit::Value x = graph.input("images", frit::DType::kFloat32, shape);
  x = ops::conv2d(x, made_up({kFilters, kChannels, 3, 3}),
                  {.bias = made_up({kFilters}), .pads = {1, 1, 1, 1}});
  x = ops::max_pool(ops::relu(x), {.kernel_shape = {2, 2}, .strides = {2, 2}});
  x = ops::flatten(ops::global_average_pool(x));
  graph.output("scores", ops::matmul(x, made_up({kFilters, kClasses})));
  return graph;
}

void classify(const frit::Model& model, int64_t batch, int64_t side) {
  const frit::Tensor images = made_up({batch, kChannels, side, side});
  const frit::Tensor scores = model.run({{"images", images}})[0].tensor;
  const auto* elements = static_cast<const float*>(scores.data());
  for (int64_t i = 0; i < scores.size(); ++i) {
    std::printf("%.6f%c", elements[i], (i + 1) % kClasses == 0 ? '\n' : ' ');
  }
}

}  // namespace

int main(int count, char** words) {
  try {
    const frit::Graph graph = network();
    if (count > 1) graph.save(words[1]);
    const frit::Model model = frit::compile(graph);
    classify(model, 1, 8);
    classify(model, 2, 13);
  } catch (const frit::Error& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
  return 0;
}
