#include "specialize/example_inputs.h"

#include "graph/formulas.h"

namespace frit::specialize {

ExampleInputs::ExampleInputs(std::span<const View> inputs, std::span<const int64_t> sizes)
    : shapes_(inputs.size()), elements_(inputs.size()), sizes_(sizes.begin(), sizes.end()) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    const View& input = inputs[i];
    shapes_[i].assign(input.shape.begin(), input.shape.end());
    if (input.data != nullptr && input.size() <= graph::kMaxReadElements) {
      elements_[i].assign(input.data, input.data + input.bytes());
    }
    inputs_.push_back({input.dtype, shapes_[i], elements_[i].data()});
  }
}

}  // namespace frit::specialize
