// The bodies of frit/model.h.
#include "frit/model.h"

#include <atomic>

#include "base/fail.h"
#include "base/ranges.h"
#include "base/text.h"
#include "builder/graph_state.h"
#include "driver/device_inputs.h"
#include "driver/input_checks.h"
#include "driver/loaded_model.h"
#include "driver/output_buffers.h"
#include "explain/explain.h"
#include "frit/version.h"
#include "graph/digest.h"
#include "graph/formulas.h"
#include "onnx/export.h"
#include "onnx/import.h"
#include "onnx/tensor_proto.h"
#include "onnx/wire.h"
#include "ops/ops.h"
#include "os/thread_pool.h"

namespace frit {
namespace {

// Puts the length in front, so that one text cannot pass for two texts.
std::string delimited(const std::string& text) { return fmt::format("{}:{}", text.size(), text); }

std::string key_of(const Metadata& metadata) {
  const auto& [producer, domain, version, description, graph, graph_description, properties] =
      metadata;
  std::vector texts{producer,    domain, std::to_string(version),
                    description, graph,  graph_description};
  for (const auto& [key, value] : properties) texts.insert(texts.end(), {key, value});
  return join(texts, "", delimited);
}

// A call's checked inputs, and the function that computes the call's outputs from them.
class BoundCall {
 public:
  BoundCall(const driver::LoadedModel& model, const Inputs& given, const OutputNames& asked)
      : module_(*model.module),
        chosen_(driver::chosen_outputs(model.outputs, asked)),
        demand_(model.demands->select(chosen_)),
        entry_(demand_->overrides().select(given)),
        inputs_(entry_ ? demand_->overrides().arguments(*entry_, given)
                       : driver::checked_inputs(model.inputs, given)) {
    if (!demand_->is_whole()) chosen_ = demand_->positions(chosen_);
    const Options& options = module_.options();
    for (const auto& [name, tensor] : given) {
      driver::check_device(tensor, "input", name, options.device);
    }
    copied_bytes_ = driver::make_dense_on_device(inputs_, options.memory_limit);
  }

  /// Brings the inputs that a guard may read to the host.
  void download_small_inputs() {
    for (Tensor& input : inputs_) {
      if (input.device().is_host() || input.size() > graph::kMaxReadElements) continue;
      input = input.copy_to({});
    }
  }

  std::span<const Tensor> inputs() const { return inputs_; }
  /// The function's outputs.
  std::span<const TensorInfo> outputs() const { return demand_->declared(); }
  /// Where the outputs that the call asks for are among `outputs()`, in the call's order.
  std::span<const int> chosen() const { return chosen_; }

  /// Hands the inputs over. The result is valid for as long as this object lives.
  jit::Module::Call take(uint64_t number) {
    return {entry_ ? *entry_->function : demand_->function(), std::move(inputs_),
            RandomKeys(module_.options().seed, number), copied_bytes_};
  }

 private:
  jit::Module& module_;
  std::vector<int> chosen_;
  driver::DemandPtr demand_;
  driver::Overrides::EntryPtr entry_;
  std::vector<Tensor> inputs_;
  int64_t copied_bytes_ = 0;
};

}  // namespace

struct Model::State {
  State(graph::Draft draft, const Options& options)
      : loaded(std::make_shared<driver::LoadedModel>(std::move(draft), options)) {}
  State(std::shared_ptr<driver::LoadedModel> shared, uint64_t count)
      : loaded(std::move(shared)), calls(count) {}

  std::shared_ptr<driver::LoadedModel> loaded;
  std::atomic<uint64_t> calls = 0;
  std::atomic<int64_t> last_launches = 0;
};

std::string_view version() { return FRIT_VERSION; }

Model::Model(std::shared_ptr<State> state) : state_(std::move(state)) {}

const std::vector<TensorInfo>& Model::inputs() const { return state_->loaded->inputs; }

const std::vector<TensorInfo>& Model::overridable_initializers() const {
  return state_->loaded->demands->whole()->overrides().declared();
}

const std::vector<TensorInfo>& Model::outputs() const { return state_->loaded->outputs; }

const std::vector<ContainerInfo>& Model::input_containers() const {
  return state_->loaded->input_containers;
}

const std::vector<ContainerInfo>& Model::output_containers() const {
  return state_->loaded->output_containers;
}

const Metadata& Model::metadata() const { return state_->loaded->draft.metadata; }

std::vector<Output> Model::run(const Inputs& inputs, const RunOptions& options) const {
  const driver::LoadedModel& model = *state_->loaded;
  Cancellation cancellation(driver::checked_timeout(options), options.stop_token);
  const LentThreads lent(options.executor);
  BoundCall call(model, inputs, options.outputs);
  driver::check_out_is_asked_for(model.outputs, options);
  const driver::OutputBuffers buffers(call.outputs(), options, model.module->options().device);
  const std::vector<int> downloaded = buffers.downloaded(call.chosen(), call.inputs());
  const driver::OutputBuffers::Places places = buffers.places(call.inputs());
  runtime::Outcome result =
      model.module->run(call.take(state_->calls++),
                        {places.own, downloaded, places.shared, options.grow_caches}, cancellation);
  buffers.deliver(result.outputs);
  state_->last_launches = result.launches;
  return map_to_vector(call.chosen(),
                       [&](int i) { return Output{call.outputs()[i].name, result.outputs[i]}; });
}

void Model::prepare(const Inputs& inputs, const OutputNames& outputs) const {
  BoundCall call(*state_->loaded, inputs, outputs);
  call.download_small_inputs();
  state_->loaded->module->prepare(call.take(state_->calls));
}

std::vector<std::optional<std::vector<int64_t>>> Model::output_shapes(
    const Inputs& inputs, const OutputNames& outputs) const {
  BoundCall call(*state_->loaded, inputs, outputs);
  call.download_small_inputs();
  const auto shapes = jit::output_shapes(call.take(state_->calls));
  return map_to_vector(call.chosen(), [&](int i) { return shapes[i]; });
}

void Model::store() const {
  const driver::LoadedModel& model = *state_->loaded;
  if (!model.cache->holds_models()) throw InputError("storing a model needs a cache_dir");
  jit::StoredModel stored{model.hardware};
  for (const driver::DemandPtr& demand : model.demands->list()) {
    (demand->is_whole() ? stored.whole : stored.partial.emplace_back()) = demand->record();
  }
  model.module->resources().constants->store();
  model.cache_entry->store(stored);
}

std::vector<std::byte> Model::to_bytes() const {
  const graph::Draft& draft = state_->loaded->draft;
  graph::Draft typed = std::make_shared<builder::GraphState>(draft)->draft();
  // A `GraphState` makes the names of nodes unique, but a random node's keys follow the node's
  // name, so each node gets its earlier name back.
  for (int i = 0; i < count_of(draft.statements); ++i) {
    typed.statements[i].name = builder::random_key_name(draft, draft.statements[i]);
  }
  // A `GraphState` also infers the shapes of outputs, but `Model::outputs` must give the same
  // shapes after the bytes are loaded again.
  const auto& declared = draft.scopes[graph::Draft::kOutermost].outputs;
  auto& inferred = typed.scopes[graph::Draft::kOutermost].outputs;
  for (int i = 0; i < count_of(declared); ++i)
    inferred[i].declared.shape = declared[i].declared.shape;
  const std::string text = onnx::export_model(std::move(typed), ops::registry());
  const auto bytes = std::as_bytes(std::span(text));
  return {bytes.begin(), bytes.end()};
}

std::vector<ProfiledStep> Model::profile(const Inputs& inputs, const OutputNames& outputs) const {
  BoundCall call(*state_->loaded, inputs, outputs);
  return map_to_vector(state_->loaded->module->profile(call.take(state_->calls)),
                       [](const runtime::Profiler::Visit& visit) { return visit.figures; });
}

Stats Model::stats() const {
  return {.compilations = state_->loaded->module->compilations(),
          .launches = state_->last_launches};
}

uint64_t Model::call_count() const { return state_->calls; }

Model Model::with_call_count(uint64_t count) const {
  return Model(std::make_shared<State>(state_->loaded, count));
}

std::string Model::fingerprint() const {
  const driver::LoadedModel& model = *state_->loaded;
  std::string key = to_string(graph::digest(model.module->main().source())) + key_of(metadata());
  // A call that replaces a default may reach constants that the model's own function does not.
  for (const ConstantPtr& each : model.constants()) key += to_string(each->digest());
  for (const TensorInfo& input : overridable_initializers()) {
    key += delimited(input.name) + (input.shape ? driver::shape_text(*input.shape) : "?");
  }
  return to_string(digest(key));
}

std::string Model::explain(const OutputNames& outputs) const {
  driver::LoadedModel& model = *state_->loaded;
  std::string text = model.for_each_function(outputs, explain::explain);
  if (model.was_stored) {
    text += fmt::format("loaded from a compiled folder, for {}\n", model.hardware.name());
  }
  return text;
}

std::string Model::explain_as_html(const Inputs& inputs, const OutputNames& outputs) const {
  BoundCall call(*state_->loaded, inputs, outputs);
  return explain::explain_as_html(*state_->loaded->module, call.take(state_->calls));
}

std::string Model::dump(std::string_view stage, const OutputNames& outputs) const {
  return state_->loaded->for_each_function(outputs, [&](const jit::Function& function) {
    return explain::dump(function, state_->loaded->module->target(), stage);
  });
}

Model load(const std::filesystem::path& path, const Options& options) {
  return Model(std::make_shared<Model::State>(
      onnx::import_file(path, ops::registry(), onnx::Weights::kBorrowed), options));
}

Model load(std::span<const std::byte> bytes, const Options& options,
           const ExternalData& external_data) {
  return Model(std::make_shared<Model::State>(
      onnx::import_bytes(bytes, ops::registry(), external_data, onnx::Weights::kBorrowed),
      options));
}

std::optional<std::string> why_unsupported(std::span<const std::byte> bytes,
                                           const ExternalData& external_data) {
  try {
    graph::Draft draft =
        onnx::import_bytes(bytes, ops::registry(), external_data, onnx::Weights::kBorrowed);
    driver::source_with_defaults(draft);
    const builder::GraphState inferred(std::move(draft), builder::Faults::kRefuse);
    return std::nullopt;
  } catch (const InternalError&) {
    throw;
  } catch (const Error& error) {
    return error.what();
  }
}

Model compile(const Graph& graph, const Options& options) {
  const graph::Draft& draft = builder::GraphState::of(graph).draft();
  if (draft.scopes[graph::Draft::kOutermost].outputs.empty()) {
    throw ModelError("the graph has no output, so there is nothing to compile");
  }
  return Model(std::make_shared<Model::State>(draft, options));
}

Tensor read_onnx_tensor(std::span<const std::byte> bytes) {
  return onnx::read_tensor(onnx::as_text(bytes), std::nullopt).tensor;
}

}  // namespace frit
