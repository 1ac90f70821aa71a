// Loading and running models.
#include <cstring>
#include <utility>

#include "c/handles.h"

struct frit_model {
  frit::Model model;
  std::deque<frit::c::Description> inputs;
  std::deque<frit::c::Description> outputs;
  std::deque<frit::c::Description> overridable;
};

namespace frit::c {
namespace {

const frit_tensor_info* info_at(const std::deque<Description>& all, size_t index) {
  return index < all.size() ? all[index].info() : nullptr;
}

Inputs to_inputs(std::span<const frit_named_tensor> given) {
  Inputs inputs;
  for (const auto& [name, tensor] : given) {
    if (!inputs.emplace(name, tensor_of(*tensor, fmt::format("input '{}'", name))).second) {
      refuse("input '{}' is given twice", name);
    }
  }
  return inputs;
}

void run(const Model& model, std::span<const frit_named_tensor> inputs,
         std::span<frit_named_tensor> outputs, const AttributeList& options) {
  for (const auto& [name, tensor] : inputs) {
    require(name, "the name of an input");
    if (tensor == nullptr) refuse_null(fmt::format("input '{}'", name));
  }
  std::vector<std::string> names;
  for (const frit_named_tensor& output : outputs) {
    require(output.name, "the name of an output");
    names.emplace_back(output.name);
  }
  RunOptions chosen{.outputs = names};
  OptionReader reader(options);
  reader.read("timeout", chosen.timeout);
  reader.finish();
  // The tensors are handed over together, so that a failure leaks no tensor.
  std::vector<std::unique_ptr<frit_tensor>> made;
  for (const Output& output : model.run(to_inputs(inputs), chosen)) {
    made.push_back(std::make_unique<frit_tensor>(output.tensor));
  }
  for (size_t i = 0; i < outputs.size(); ++i) outputs[i].tensor = made.at(i).release();
}

}  // namespace

Options model_options(const AttributeList& options) {
  Options chosen;
  OptionReader reader(options);
  reader.read("threads", chosen.threads);
  reader.read("max_variants", chosen.max_variants);
  reader.read("optimize", chosen.optimize);
  reader.read("disable_passes", chosen.disable_passes);
  reader.read("seed", chosen.seed);
  reader.read("memory_limit", chosen.memory_limit);
  reader.read("cache_dir", chosen.cache_dir);
  std::string device = chosen.device.name();
  reader.read("device", device);
  chosen.device = Device(device);
  reader.read("require_device", chosen.require_device);
  reader.read("skip_padding", chosen.skip_padding);
  reader.read("flush_subnormals", chosen.flush_subnormals);
  reader.finish();
  return chosen;
}

frit_model* new_model(Model model) {
  auto made = std::make_unique<frit_model>(std::move(model));
  for (const auto& [name, dtype, shape] : made->model.inputs()) {
    made->inputs.emplace_back(name, dtype, shape);
  }
  for (const auto& [name, dtype, shape] : made->model.outputs()) {
    made->outputs.emplace_back(name, dtype, shape);
  }
  for (const auto& [name, dtype, shape] : made->model.overridable_initializers()) {
    made->overridable.emplace_back(name, dtype, shape);
  }
  return made.release();
}

}  // namespace frit::c

using namespace frit;
using namespace frit::c;

frit_status frit_model_load(const char* path, const frit_attribute* options, size_t option_count,
                            frit_model** model) {
  return giving(model, [&] {
    require(path, "the model's path");
    return new_model(load(path, model_options({options, option_count, "the list of options"})));
  });
}

frit_status frit_model_load_bytes(const void* bytes, size_t size, const frit_attribute* options,
                                  size_t option_count, frit_model** model) {
  return giving(model, [&] {
    const auto contents = list(static_cast<const std::byte*>(bytes), size, "the model's data");
    return new_model(load(contents, model_options({options, option_count, "the list of options"})));
  });
}

void frit_model_destroy(frit_model* model) { delete model; }

const frit_tensor_info* frit_model_input(const frit_model* model, size_t index) {
  return model == nullptr ? nullptr : info_at(model->inputs, index);
}

const frit_tensor_info* frit_model_output(const frit_model* model, size_t index) {
  return model == nullptr ? nullptr : info_at(model->outputs, index);
}

const frit_tensor_info* frit_model_overridable_initializer(const frit_model* model, size_t index) {
  return model == nullptr ? nullptr : info_at(model->overridable, index);
}

frit_status frit_model_run(const frit_model* model, const frit_named_tensor* inputs,
                           size_t input_count, frit_named_tensor* outputs, size_t output_count) {
  return frit_model_run_with(model, inputs, input_count, outputs, output_count, nullptr, 0);
}

frit_status frit_model_run_with(const frit_model* model, const frit_named_tensor* inputs,
                                size_t input_count, frit_named_tensor* outputs, size_t output_count,
                                const frit_attribute* options, size_t option_count) {
  const frit_status status = guarded([&] {
    require(model, "the model");
    run(model->model, list(inputs, input_count, "the list of inputs"),
        list(outputs, output_count, "the list of outputs"),
        {options, option_count, "the list of options"});
  });
  if (status != FRIT_OK && outputs != nullptr) {
    for (frit_named_tensor& output : std::span(outputs, output_count)) output.tensor = nullptr;
  }
  return status;
}

frit_status frit_model_explain(const frit_model* model, char** text) {
  return giving(text, [&] {
    require(model, "the model");
    const std::string report = model->model.explain();
    char* copy = new char[report.size() + 1];
    std::memcpy(copy, report.c_str(), report.size() + 1);
    return copy;
  });
}

void frit_text_destroy(char* text) { delete[] text; }
