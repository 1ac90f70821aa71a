// All of a model except the counts of its calls. The copies of a `frit::Model` share one
// `LoadedModel`.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "driver/demands.h"
#include "jit/store/model_entry.h"

namespace frit::driver {

struct LoadedModel {
  /// The draft's weights may be borrowed from the model's file. No weight is borrowed once the
  /// constructor returns.
  LoadedModel(graph::Draft given, const Options& options);

  std::vector<ConstantPtr> constants() const;
  /// The text for each function that has a variant, under a heading that says which calls the
  /// function serves. Given `asked`, only the functions for those outputs count, and their likely
  /// variant is compiled first if they have none.
  std::string for_each_function(
      const OutputNames& asked,
      const std::function<std::string(const jit::Function&)>& text_of) const;

  graph::Draft draft;
  std::shared_ptr<Cache> cache;
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
  std::vector<ContainerInfo> input_containers;
  std::vector<ContainerInfo> output_containers;
  std::unique_ptr<jit::ModelEntries> cache_entry;
  hardware::Hardware hardware;
  bool was_stored = false;
  std::unique_ptr<jit::Module> module;
  std::unique_ptr<Demands> demands;
};

}  // namespace frit::driver
