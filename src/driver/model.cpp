// The bodies of frit/model.h.
#include "frit/model.h"

#include <atomic>

#include "base/ranges.h"
#include "cpu/cpu_target.h"
#include "driver/arguments.h"
#include "driver/explain.h"
#include "driver/module.h"
#include "driver/sketch.h"
#include "frit/version.h"
#include "onnx/import.h"
#include "onnx/tensor_graph.h"
#include "onnx/tensor_proto.h"
#include "onnx/wire.h"
#include "ops/ops.h"

namespace frit {
namespace {

std::vector<TensorInfo> declarations(const std::vector<graph::Port>& ports) {
  return map_to_vector(ports, [](const graph::Port& port) { return port.declared; });
}

}  // namespace

struct Model::State {
  State(graph::Graph source, const Options& options)
      : inputs(declarations(source.inputs)),
        outputs(declarations(source.outputs)),
        module(std::move(source), driver::checked_options(options), cpu::make_cpu_target(machine)) {
  }

  cpu::Machine machine = cpu::host_machine();
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
  driver::Module module;
  std::atomic<int64_t> last_launches = 0;
};

std::string_view version() { return FRIT_VERSION; }

Model::Model(std::shared_ptr<State> state) : state_(std::move(state)) {}

const std::vector<TensorInfo>& Model::inputs() const { return state_->inputs; }

const std::vector<TensorInfo>& Model::outputs() const { return state_->outputs; }

std::vector<Output> Model::run(const Inputs& inputs, const RunOptions& options) const {
  const std::vector<Tensor> tensors = driver::checked_inputs(state_->inputs, inputs);
  const std::vector<int> chosen = driver::chosen_outputs(state_->outputs, options);
  const runtime::Outcome result = state_->module.run(tensors, driver::checked_timeout(options));
  state_->last_launches = result.launches;
  return map_to_vector(chosen,
                       [&](int i) { return Output{state_->outputs[i].name, result.outputs[i]}; });
}

void Model::prepare(const Inputs& inputs) const {
  state_->module.prepare(driver::checked_inputs(state_->inputs, inputs));
}

std::vector<ProfiledStep> Model::profile(const Inputs& inputs) const {
  return state_->module.profile(driver::checked_inputs(state_->inputs, inputs));
}

Stats Model::stats() const {
  return {.compilations = state_->module.compilations(), .launches = state_->last_launches};
}

std::string Model::explain() const { return driver::explain(state_->module.main()); }

std::string Model::dump(std::string_view stage) const {
  return driver::dump(state_->module.main(), state_->machine, stage);
}

Model load(const std::filesystem::path& path, const Options& options) {
  graph::Graph source =
      onnx::to_tensor_graph(onnx::import_file(path, ops::registry()), ops::registry());
  return Model(std::make_shared<Model::State>(std::move(source), options));
}

Model load(std::span<const std::byte> bytes, const Options& options) {
  graph::Graph source =
      onnx::to_tensor_graph(onnx::import_bytes(bytes, ops::registry()), ops::registry());
  return Model(std::make_shared<Model::State>(std::move(source), options));
}

Model compile(const Graph& graph, const Options& options) {
  return Model(std::make_shared<Model::State>(driver::Sketch::of(graph).source(), options));
}

Tensor read_onnx_tensor(std::span<const std::byte> bytes) {
  return onnx::read_tensor(onnx::as_text(bytes), std::nullopt).tensor;
}

}  // namespace frit
