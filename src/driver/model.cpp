// The bodies of frit/model.h.
#include "frit/model.h"

#include <atomic>

#include "base/fail.h"
#include "base/ranges.h"
#include "base/text.h"
#include "builder/graph_state.h"
#include "cpu/cpu_target.h"
#include "driver/input_checks.h"
#include "driver/output_buffers.h"
#include "driver/overrides.h"
#include "explain/explain.h"
#include "frit/version.h"
#include "graph/digest.h"
#include "jit/module.h"
#include "jit/options.h"
#include "jit/store/model_entry.h"
#include "jit/store/variants.h"
#include "onnx/export.h"
#include "onnx/import.h"
#include "onnx/tensor_proto.h"
#include "onnx/wire.h"
#include "ops/ops.h"
#include "os/thread_pool.h"

namespace frit {
namespace {

std::vector<TensorInfo> declarations(const std::vector<graph::Port>& ports) {
  return map_to_vector(ports, [](const graph::Port& port) { return port.declared; });
}

std::vector<ConstantPtr> constants_of(const graph::Draft& draft) {
  std::vector<ConstantPtr> constants;
  for (const graph::Draft::Value& value : draft.values) {
    if (value.is_constant()) constants.push_back(value.type.constant);
  }
  return constants;
}

// Puts the length in front, so that no text can pass for two.
std::string delimited(const std::string& text) { return fmt::format("{}:{}", text.size(), text); }

std::string key_of(const Metadata& metadata) {
  const auto& [producer, domain, version, description, graph, graph_description, properties] =
      metadata;
  std::vector texts{producer,    domain, std::to_string(version),
                    description, graph,  graph_description};
  for (const auto& [key, value] : properties) texts.insert(texts.end(), {key, value});
  return join(texts, "", delimited);
}

}  // namespace

// All of a model but the counts of its calls.
struct Compiled {
  /// The draft's weights may be borrowed, and are not afterwards.
  Compiled(graph::Draft given, const Options& options)
      : draft(std::move(given)), cache(std::make_shared<Cache>(options.cache_dir)) {
    graph::Graph source = driver::source_with_defaults(draft);
    inputs = declarations(source.inputs);
    outputs = declarations(source.outputs);
    cache_entry = std::make_unique<jit::ModelEntry>(cache, source, options);
    jit::StoredModel stored = cache_entry->find(options.cpu);
    machine = stored.machine;
    was_stored = !stored.variants.empty() || !stored.overrides.empty();

    const std::vector<ConstantPtr> own = constants_of(draft);
    const auto constants = std::make_shared<runtime::ConstantStore>(cache);
    module = std::make_unique<jit::Module>(
        std::move(source), jit::checked_options(options), cpu::make_cpu_target(machine, cache),
        constants, jit::recall_variants(std::move(stored.variants), own, *constants));
    overrides = std::make_unique<driver::Overrides>(draft, *module);
    overrides->restore(std::move(stored.overrides), own);
    constants->adopt(own, parallel_for_on(module->options().threads));
  }

  /// The text for the model's own function, and then for each that replaces defaults.
  std::string for_each_entry(const std::function<std::string(const jit::Function&)>& text_of) {
    std::string text;
    for (const driver::Overrides::EntryPtr& entry : overrides->entries()) {
      if (entry->function->variants().empty()) continue;
      text += fmt::format("\nfor calls that replace {}:\n{}", overrides->describe(*entry),
                          text_of(*entry->function));
    }
    if (!text.empty() && module->main().variants().empty()) return text.substr(1);
    return text_of(module->main()) + text;
  }

  graph::Draft draft;
  std::shared_ptr<Cache> cache;
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
  std::unique_ptr<jit::ModelEntry> cache_entry;
  cpu::Machine machine;
  bool was_stored = false;
  std::unique_ptr<jit::Module> module;
  std::unique_ptr<driver::Overrides> overrides;
};

namespace {

// A call's checked inputs, and the function that takes them.
class BoundCall {
 public:
  BoundCall(const Compiled& model, const Inputs& given)
      : module_(*model.module),
        entry_(model.overrides->select(given)),
        inputs_(entry_ ? model.overrides->arguments(*entry_, given)
                       : driver::checked_inputs(model.inputs, given)) {}

  std::span<const Tensor> inputs() const { return inputs_; }

  /// Hands the inputs over. The result is valid for as long as this object.
  jit::Module::Call take(uint64_t number) {
    return {entry_ ? *entry_->function : module_.main(), std::move(inputs_),
            RandomKeys(module_.options().seed, number)};
  }

 private:
  jit::Module& module_;
  driver::Overrides::EntryPtr entry_;
  std::vector<Tensor> inputs_;
};

}  // namespace

struct Model::State {
  State(graph::Draft draft, const Options& options)
      : compiled(std::make_shared<Compiled>(std::move(draft), options)) {}
  State(std::shared_ptr<Compiled> shared, uint64_t count)
      : compiled(std::move(shared)), calls(count) {}

  std::shared_ptr<Compiled> compiled;
  std::atomic<uint64_t> calls = 0;
  std::atomic<int64_t> last_launches = 0;
};

std::string_view version() { return FRIT_VERSION; }

Model::Model(std::shared_ptr<State> state) : state_(std::move(state)) {}

const std::vector<TensorInfo>& Model::inputs() const { return state_->compiled->inputs; }

const std::vector<TensorInfo>& Model::overridable_initializers() const {
  return state_->compiled->overrides->declared();
}

const std::vector<TensorInfo>& Model::outputs() const { return state_->compiled->outputs; }

const Metadata& Model::metadata() const { return state_->compiled->draft.metadata; }

std::vector<Output> Model::run(const Inputs& inputs, const RunOptions& options) const {
  const Compiled& model = *state_->compiled;
  Cancellation cancellation(driver::checked_timeout(options), options.stop_token);
  BoundCall call(model, inputs);
  const std::vector<int> chosen = driver::chosen_outputs(model.outputs, options);
  const driver::OutputBuffers buffers(model.outputs, options);
  const std::vector<View> places = buffers.places(call.inputs());
  runtime::Outcome result = model.module->run(call.take(state_->calls++), places, cancellation);
  buffers.deliver(result.outputs);
  state_->last_launches = result.launches;
  return map_to_vector(chosen,
                       [&](int i) { return Output{model.outputs[i].name, result.outputs[i]}; });
}

void Model::prepare(const Inputs& inputs) const {
  BoundCall call(*state_->compiled, inputs);
  state_->compiled->module->prepare(call.take(state_->calls));
}

void Model::store() const {
  const Compiled& model = *state_->compiled;
  if (!model.cache->holds_models()) throw InputError("storing a model needs a cache_dir");
  runtime::ConstantStore& constants = *model.module->resources().constants;
  const jit::StoredModel stored{model.machine,
                                jit::record_variants(model.module->main(), constants),
                                model.overrides->record()};
  constants.store();
  model.cache_entry->store(stored);
}

std::vector<std::byte> Model::to_bytes() const {
  const graph::Draft& draft = state_->compiled->draft;
  graph::Draft typed = std::make_shared<builder::GraphState>(draft)->draft();
  // A sketch makes the names of nodes unique, but a random node draws by the name that it has had.
  for (int i = 0; i < count_of(draft.statements); ++i) {
    typed.statements[i].name = builder::drawing_name(draft, draft.statements[i]);
  }
  // A sketch also infers the shapes of outputs, but `outputs` is to give the same after loading
  // again.
  const auto& declared = draft.scopes[graph::Draft::kOutermost].outputs;
  auto& inferred = typed.scopes[graph::Draft::kOutermost].outputs;
  for (int i = 0; i < count_of(declared); ++i)
    inferred[i].declared.shape = declared[i].declared.shape;
  const std::string text = onnx::export_model(std::move(typed), ops::registry());
  const auto bytes = std::as_bytes(std::span(text));
  return {bytes.begin(), bytes.end()};
}

std::vector<ProfiledStep> Model::profile(const Inputs& inputs) const {
  BoundCall call(*state_->compiled, inputs);
  return map_to_vector(state_->compiled->module->profile(call.take(state_->calls)),
                       [](const runtime::Profiler::Visit& visit) { return visit.figures; });
}

Stats Model::stats() const {
  return {.compilations = state_->compiled->module->compilations(),
          .launches = state_->last_launches};
}

uint64_t Model::call_count() const { return state_->calls; }

Model Model::with_call_count(uint64_t count) const {
  return Model(std::make_shared<State>(state_->compiled, count));
}

std::string Model::fingerprint() const {
  const Compiled& model = *state_->compiled;
  std::string key = to_string(graph::digest(model.module->main().source())) + key_of(metadata());
  // A call that replaces a default may reach constants that the model's own function does not.
  for (const ConstantPtr& each : constants_of(model.draft)) key += to_string(each->digest());
  for (const TensorInfo& input : overridable_initializers()) {
    key += delimited(input.name) + (input.shape ? driver::shape_text(*input.shape) : "?");
  }
  return to_string(digest(key));
}

std::string Model::explain() const {
  Compiled& model = *state_->compiled;
  std::string text = model.for_each_entry(explain::explain);
  if (model.was_stored) {
    text += fmt::format("loaded from a compiled folder, for {}\n", model.machine.cpu);
  }
  return text;
}

std::string Model::explain_as_html(const Inputs& inputs) const {
  BoundCall call(*state_->compiled, inputs);
  return explain::explain_as_html(*state_->compiled->module, call.take(state_->calls));
}

std::string Model::dump(std::string_view stage) const {
  return state_->compiled->for_each_entry([&](const jit::Function& function) {
    return explain::dump(function, state_->compiled->machine, stage);
  });
}

Model load(const std::filesystem::path& path, const Options& options) {
  return Model(std::make_shared<Model::State>(
      onnx::import_file(path, ops::registry(), onnx::Weights::kBorrowed), options));
}

Model load(std::span<const std::byte> bytes, const Options& options) {
  return Model(std::make_shared<Model::State>(onnx::import_bytes(bytes, ops::registry()), options));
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
