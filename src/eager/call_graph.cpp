#include "eager/call_graph.h"

#include <fmt/core.h>

#include <list>
#include <mutex>
#include <tuple>

#include "base/ranges.h"
#include "graph/digest.h"
#include "hardware/hardware.h"
#include "jit/options.h"
#include "ops/ops.h"
#include "os/locks.h"

namespace frit::eager {
namespace {

using graph::ValueId;
using sym::Expr;
using sym::Source;

// Each cached call's module holds a few kernels and a linker: some 100 KB.
constexpr size_t kMaxCachedCalls = 512;
// One operator meets more patterns of broadcasting and more axes than one node of a model does.
constexpr int kMaxVariants = 32;

class CallGraph {
 public:
  CallGraph(const CheckedCall& call, std::span<const Tensor> results, Delivery delivery)
      : origin_(call.node.origin) {
    const std::vector<ValueId> inputs = map_to_vector(
        call.inputs, [&](const CheckedCall::Input& input) { return add_input(input); });
    graph::Node node = call.node;
    for (ValueId& id : node.inputs) id = id == graph::kAbsent ? id : inputs[id];
    for (ValueId& id : node.outputs) id = graph.add({});
    graph.nodes.push_back(node);

    for (int i = 0; i < count_of(node.outputs); ++i) {
      ValueId result = node.outputs[i];
      // A 16-bit result is rounded even where it was computed, or is written, in a wider dtype.
      if (!results.empty() && is_16_bit_float(call.results[i].dtype)) {
        result = cast(result, call.results[i].dtype);
      }
      if (!results.empty() && results[i].dtype() != call.results[i].dtype) {
        result = cast(result, results[i].dtype());
      }
      if (delivery == Delivery::kStaged) {
        std::vector<ValueId> all = node.outputs;
        all.insert(all.begin(), result);
        result = add("frit.After", all);
      }
      if (!results.empty()) graph[result].given_strides = strides_of(results[i], "out");
      graph.outputs.push_back({{.name = "out"}, result});
    }
  }

  /// A digest that is equal for calls that can share compiled code.
  Digest key() const {
    graph::Graph without_numbers = graph;
    for (graph::Node& node : without_numbers.nodes) {
      for (const std::string& name : node.numbers) node.attributes.erase(name);
    }
    return graph::digest(without_numbers);
  }

  graph::Graph graph;
  std::vector<int64_t> sizes;

 private:
  ValueId add_input(const CheckedCall::Input& input) {
    const Tensor& tensor = input.tensor;
    graph::Shape shape = graph::to_shape(tensor.shape());
    for (int axis = 0; axis < count_of(shape) && !input.gives_sizes; ++axis) {
      shape[axis] = parameter({.position = count_of(graph.inputs),
                               .axis = axis,
                               .tensor = input.name,
                               .name = fmt::format("{}.shape[{}]", input.name, axis)});
    }
    const ValueId id = graph.add({.name = input.name,
                                  .type = {tensor.dtype(), shape},
                                  .given_strides = strides_of(tensor, input.name)});
    graph.inputs.push_back(
        {.declared = {input.name, tensor.dtype()}, .value = id, .is_typed = true});
    return input.dtype == tensor.dtype() ? id : cast(id, input.dtype);
  }

  // Kernels are much quicker when they know that a stride is 0 or 1. Any other stride is a symbol,
  // negated if need be, since a symbol is never negative.
  std::optional<graph::Shape> strides_of(const Tensor& tensor, const std::string& name) {
    if (tensor.is_contiguous()) return std::nullopt;
    graph::Shape strides;
    for (int axis = 0; axis < count_of(tensor.shape()); ++axis) {
      const int64_t stride = tensor.shape()[axis] == 1 ? 0 : tensor.strides()[axis];
      if (stride == 0 || stride == 1) {
        strides.emplace_back(stride);
        continue;
      }
      const Expr magnitude = parameter({.kind = Source::Kind::kArgument,
                                        .position = count_of(sizes),
                                        .name = fmt::format("{}.strides[{}]", name, axis)});
      sizes.push_back(std::abs(stride));
      strides.push_back(stride < 0 ? -magnitude : magnitude);
    }
    return strides;
  }

  Expr parameter(Source source) {
    graph.parameters.push_back(std::move(source));
    return sym::Symbol{sym::Symbol::Kind::kSize, count_of(graph.parameters) - 1};
  }

  ValueId cast(ValueId id, DType dtype) { return add("Cast", {id}, {{"to", dtype}}); }

  ValueId add(std::string_view op, std::vector<ValueId> operands,
              graph::Attributes attributes = {}) {
    const ValueId result = graph.add({});
    graph.nodes.push_back({.op = ops::registry().find(op),
                           .inputs = std::move(operands),
                           .outputs = {result},
                           .attributes = std::move(attributes),
                           .origin = origin_});
    return result;
  }

  std::string origin_;
};

class CallCache {
 public:
  // The cache is never destroyed, since a stream may still be at work when the process ends.
  static CallCache& instance() {
    const ForkDelay delay;
    static auto* const cache = new CallCache;
    return *cache;
  }

  std::shared_ptr<jit::Module> find_or_add(const CallGraph& call, int threads, Device device) {
    const Key key(call.key(), threads, device);
    if (std::shared_ptr<jit::Module> known = find(key)) return known;
    const Options options =
        jit::checked_options({.threads = threads, .max_variants = kMaxVariants, .device = device});
    const hardware::Hardware hardware =
        device.is_host() ? host_ : hardware::Hardware::wanted_by(options);
    // The module is made outside the lock, since making it may run a user's operator.
    auto made =
        std::make_shared<jit::Module>(call.graph, options, hardware.make_target(device, cache_));
    const std::scoped_lock lock(mutex_);
    const auto rival = std::ranges::find(entries_, key, &Entry::key);
    if (rival != entries_.end()) return rival->module;
    entries_.push_front({key, made});
    if (entries_.size() > kMaxCachedCalls) entries_.pop_back();
    return made;
  }

 private:
  using Key = std::tuple<Digest, int, Device>;

  struct Entry {
    Key key;
    std::shared_ptr<jit::Module> module;
  };

  std::shared_ptr<jit::Module> find(const Key& key) {
    const std::scoped_lock lock(mutex_);
    const auto found = std::ranges::find(entries_, key, &Entry::key);
    if (found == entries_.end()) return nullptr;
    entries_.splice(entries_.begin(), entries_, found);
    return found->module;
  }

  hardware::Hardware host_ = hardware::Hardware::wanted_by({});
  std::shared_ptr<Cache> cache_ = std::make_shared<Cache>(Options().cache_dir);
  Mutex mutex_;
  std::list<Entry> entries_;  // the most recently used first
};

}  // namespace

CallModule module_for(const CheckedCall& call, std::span<const Tensor> results, Delivery delivery) {
  CallGraph built(call, results, delivery);
  return {CallCache::instance().find_or_add(built, call.threads, call.device),
          std::move(built.sizes)};
}

}  // namespace frit::eager
