#include "specialize/example_inputs.h"

#include "base/ranges.h"
#include "graph/formulas.h"

namespace frit::specialize {

ExampleInputs ExampleInputs::of(std::span<const View> inputs, std::span<const int64_t> sizes) {
  const auto copy = [](const View& input) {
    const bool is_read = input.data != nullptr && input.size() <= graph::kMaxReadElements;
    return Input{input.dtype,
                 {input.shape.begin(), input.shape.end()},
                 {input.data, input.data + (is_read ? input.bytes() : 0)}};
  };
  return {map_to_vector(inputs, copy), {sizes.begin(), sizes.end()}};
}

std::vector<View> ExampleInputs::views() const {
  return map_to_vector(inputs, [](const Input& input) {
    return View{input.dtype, input.shape, const_cast<std::byte*>(input.elements.data())};
  });
}

}  // namespace frit::specialize
