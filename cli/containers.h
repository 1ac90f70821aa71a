// Sequences and optionals as inputs of a command. Each may be given or seeded as one tensor under
// its own name: a sequence then has that one entry, and an optional has that element.
#pragma once

#include <vector>

#include "frit/model.h"

namespace frit::cli {

class ContainerInputs {
 public:
  /// Leaves alone the maps, and the containers of which `given` has a part.
  ContainerInputs(const Model& model, const Inputs& given);

  /// The model's inputs, with one tensor in the place of a container's parts.
  const std::vector<TensorInfo>& inputs() const { return inputs_; }
  /// Replaces each of those tensors by its container's parts.
  Inputs spread(Inputs inputs) const;

 private:
  std::vector<TensorInfo> inputs_;
  std::vector<ContainerInfo> containers_;
};

}  // namespace frit::cli
