// The bodies of frit/model.h.
#include "frit/model.h"

#include <atomic>

#include "base/errors.h"
#include "base/ranges.h"
#include "cpu/cpu_target.h"
#include "driver/arguments.h"
#include "driver/destinations.h"
#include "driver/explain/explain.h"
#include "driver/module.h"
#include "driver/sketch.h"
#include "driver/stored/shelf.h"
#include "driver/stored/variants.h"
#include "frit/version.h"
#include "onnx/export.h"
#include "onnx/import.h"
#include "onnx/tensor_graph.h"
#include "onnx/tensor_proto.h"
#include "onnx/wire.h"
#include "ops/ops.h"
#include "runtime/thread_pool.h"

namespace frit {
namespace {

std::vector<TensorInfo> declarations(const std::vector<graph::Port>& ports) {
  return map_to_vector(ports, [](const graph::Port& port) { return port.declared; });
}

std::vector<ConstantPtr> constants_of(const graph::Draft& draft) {
  std::vector<ConstantPtr> constants;
  for (const graph::Draft::Value& value : draft.values) {
    if (value.is_constant()) constants.push_back(value.estimate.constant);
  }
  return constants;
}

}  // namespace

struct Model::State {
  /// The draft's weights may be borrowed, and are not afterwards.
  State(graph::Draft given, const Options& options)
      : draft(std::move(given)), cache(std::make_shared<Cache>(options.cache_dir)) {
    graph::Graph source = onnx::to_tensor_graph(draft, ops::registry());
    inputs = declarations(source.inputs);
    outputs = declarations(source.outputs);
    shelf = std::make_unique<driver::Shelf>(cache, source, options);
    driver::StoredModel stored = shelf->find(options.cpu);
    machine = stored.machine;
    was_stored = !stored.variants.empty();

    const std::vector<ConstantPtr> own = constants_of(draft);
    const auto constants = std::make_shared<runtime::ConstantStore>(cache);
    module = std::make_unique<driver::Module>(
        std::move(source), driver::checked_options(options), cpu::make_cpu_target(machine, cache),
        constants, driver::recall_variants(std::move(stored.variants), own, *constants));
    constants->adopt(own, runtime::parallel_for_on(module->options().threads));
  }

  graph::Draft draft;
  std::shared_ptr<Cache> cache;
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
  std::unique_ptr<driver::Shelf> shelf;
  cpu::Machine machine;
  bool was_stored = false;
  std::unique_ptr<driver::Module> module;
  std::atomic<int64_t> last_launches = 0;
};

std::string_view version() { return FRIT_VERSION; }

Model::Model(std::shared_ptr<State> state) : state_(std::move(state)) {}

const std::vector<TensorInfo>& Model::inputs() const { return state_->inputs; }

const std::vector<TensorInfo>& Model::outputs() const { return state_->outputs; }

const Metadata& Model::metadata() const { return state_->draft.metadata; }

std::vector<Output> Model::run(const Inputs& inputs, const RunOptions& options) const {
  const std::vector<Tensor> tensors = driver::checked_inputs(state_->inputs, inputs);
  const std::vector<int> chosen = driver::chosen_outputs(state_->outputs, options);
  const driver::Destinations destinations(state_->outputs, options);
  runtime::Outcome result =
      state_->module->run(tensors, driver::checked_timeout(options), destinations.places(tensors));
  destinations.deliver(result.outputs);
  state_->last_launches = result.launches;
  return map_to_vector(chosen,
                       [&](int i) { return Output{state_->outputs[i].name, result.outputs[i]}; });
}

void Model::prepare(const Inputs& inputs) const {
  state_->module->prepare(driver::checked_inputs(state_->inputs, inputs));
}

void Model::store() const {
  if (!state_->cache->holds_models()) throw InputError("storing a model needs a cache_dir");
  const driver::StoredModel stored{state_->machine, driver::record_variants(*state_->module)};
  state_->module->resources().constants->store();
  state_->shelf->store(stored);
}

std::vector<std::byte> Model::to_bytes() const {
  graph::Draft estimated = std::make_shared<driver::Sketch>(state_->draft)->draft();
  // A sketch names every node, but a random one draws by the name that it has had.
  for (int i = 0; i < count_of(state_->draft.steps); ++i) {
    estimated.steps[i].name = state_->draft.steps[i].name;
  }
  const std::string text = onnx::export_model(std::move(estimated), ops::registry());
  const auto bytes = std::as_bytes(std::span(text));
  return {bytes.begin(), bytes.end()};
}

std::vector<ProfiledStep> Model::profile(const Inputs& inputs) const {
  return map_to_vector(state_->module->profile(driver::checked_inputs(state_->inputs, inputs)),
                       [](const runtime::Profiler::Visit& visit) { return visit.figures; });
}

Stats Model::stats() const {
  return {.compilations = state_->module->compilations(), .launches = state_->last_launches};
}

std::string Model::explain() const {
  std::string text = driver::explain(state_->module->main());
  if (state_->was_stored) {
    text += fmt::format("loaded from a compiled folder, for {}\n", state_->machine.cpu);
  }
  return text;
}

std::string Model::explain_as_html(const Inputs& inputs) const {
  return driver::explain_as_html(*state_->module, driver::checked_inputs(state_->inputs, inputs));
}

std::string Model::dump(std::string_view stage) const {
  return driver::dump(state_->module->main(), state_->machine, stage);
}

Model load(const std::filesystem::path& path, const Options& options) {
  return Model(std::make_shared<Model::State>(
      onnx::import_file(path, ops::registry(), onnx::Weights::kBorrowed), options));
}

Model load(std::span<const std::byte> bytes, const Options& options) {
  return Model(std::make_shared<Model::State>(onnx::import_bytes(bytes, ops::registry()), options));
}

Model compile(const Graph& graph, const Options& options) {
  const graph::Draft& draft = driver::Sketch::of(graph).draft();
  if (draft.scopes[graph::Draft::kOutermost].outputs.empty()) {
    throw ModelError("the graph has no output, so there is nothing to compile");
  }
  return Model(std::make_shared<Model::State>(draft, options));
}

Tensor read_onnx_tensor(std::span<const std::byte> bytes) {
  return onnx::read_tensor(onnx::as_text(bytes), std::nullopt).tensor;
}

}  // namespace frit
