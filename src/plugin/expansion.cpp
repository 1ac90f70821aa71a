// The bodies of op::Expansion. A user's decomposition is written with the public builder, in a
// graph of its own, whose nodes are then called again in the graph that is being compiled.
#include <algorithm>

#include "base/ranges.h"
#include "builder/graph_state.h"
#include "containers/tensor_graph.h"
#include "graph/closure.h"
#include "graph/unroll.h"
#include "ops/ops.h"
#include "plugin/definition.h"
#include "reflection/reflection.h"
#include "specialize/cut.h"

namespace frit::op {
namespace detail {

/// The graph that a decomposition is written in.
class Scratchpad {
 public:
  explicit Scratchpad(const CallState& state) {
    const std::vector<graph::Handle> handles = padded_operands(*state.expansion, state.passed);
    for (int i = 0; i < count_of(handles); ++i) {
      const bool is_operand = i < state.passed.operand_count;
      const Value value = stand_in(handles[i], is_operand ? state.op.input_at(i).name : "number");
      operands.push_back(is_operand ? value.with_layout(state.layouts[i]) : value);
    }
  }

  /// A small constant stays a constant, since it may give axes, on which the builder's ranks
  /// depend.
  Value stand_in(graph::Handle real, const std::string& name) {
    const ConstantPtr constant = real.value().constant;
    if (constant && constant->size() <= graph::kMaxUnrolledElements) {
      return graph.constant(std::get<Tensor>(reflection::to_public_attribute(constant)));
    }
    const sym::Namer namer = real.builder->env().contract().namer();
    const auto dimension = [&](const sym::Expr& size) {
      return size.constant() ? Dimension(size.offset()) : Dimension(sym::to_string(size, namer));
    };
    const Value value = graph.input(fmt::format("{}#{}", name, inputs.size()), real.dtype(),
                                    map_to_vector(real.shape(), dimension));
    inputs.push_back(real);
    return value;
  }

  Graph graph;
  std::vector<Value> operands;
  /// What each of the graph's inputs stands for.
  std::vector<graph::Handle> inputs;
};

}  // namespace detail

namespace {

using detail::Mistake;
using graph::Handle;
using graph::kAbsent;
using graph::ValueId;

// Each level of nested decompositions runs the levels below it twice: once for their types, and
// once in the real graph.
constexpr int kMaxDepth = 16;

class Depth {
 public:
  Depth() { ++levels(); }
  Depth(const Depth&) = delete;
  Depth& operator=(const Depth&) = delete;
  ~Depth() { --levels(); }

  static int& levels() {
    thread_local int count = 0;
    return count;
  }
};

// Calls a decomposition's nodes again in the real graph. As in a model, a node that has to wait for
// a size that only running can tell goes in a continuation, after a cut.
class Replay {
 public:
  Replay(const graph::Expansion& call, const graph::Graph& source,
         const std::vector<Handle>& inputs)
      : call_(call), source_(source), handles_(source.values.size()) {
    for (int i = 0; i < count_of(inputs); ++i) handles_[source.inputs[i].value] = inputs[i];
    for (int id = 0; id < count_of(source.values); ++id) {
      if (source[id].constant) handles_[id] = call.builder().constant(source[id].constant);
    }
  }

  std::vector<Handle> results() {
    graph::Graph continuation{.values = source_.values, .is_general = call_.env().is_general()};
    for (graph::Node node : source_.nodes) {
      node.origin = call_.node().origin;
      node.has_known_sizes = call_.node().has_known_sizes;
      if (!try_to_add(node)) continuation.nodes.push_back(std::move(node));
    }
    for (const graph::Port& output : source_.outputs) {
      if (handles_[output.value].id == kAbsent) continuation.outputs.push_back(output);
    }
    if (!continuation.outputs.empty()) continue_with(continuation);
    return map_to_vector(source_.outputs, [&](const auto& port) { return handles_[port.value]; });
  }

 private:
  bool try_to_add(const graph::Node& node) {
    const auto is_ready = [&](ValueId id) {
      return id == kAbsent ||
             (handles_[id].id != kAbsent && !handles_[id].value().is_dynamically_typed());
    };
    if (!std::ranges::all_of(node.inputs, is_ready)) return false;
    try {
      add(node);
    } catch (const graph::NeedsCut&) {
      return false;
    }
    return true;
  }

  void add(const graph::Node& node) {
    graph::Node real = node;
    for (ValueId& input : real.inputs) input = input == kAbsent ? kAbsent : handles_[input].id;
    const std::vector<Handle> results = call_.builder().call(std::move(real));
    for (int i = 0; i < count_of(node.outputs); ++i) {
      if (node.outputs[i] != kAbsent) handles_[node.outputs[i]] = results.at(i);
    }
  }

  // The results keep the dtypes and ranks that the builder has inferred, for the caller's builder.
  void continue_with(const graph::Graph& continuation) {
    const graph::Node cut = specialize::cut_off(continuation, call_.builder().registry());
    graph::Node host_step{.op = cut.op, .action = exec::Continue{}};
    const auto captures = map_to_vector(cut.inputs, [&](ValueId id) { return handles_[id].id; });
    close(call_.builder(), *cut.bodies[0].graph, {}, captures).attach_to(host_step);
    const auto dynamically_typed_value = [&](const graph::Port& output) {
      if (!output.declared.shape) return graph::value_of_type({});
      const auto count = [&](const Dimension& /*size*/) { return call_.count(); };
      return graph::Value{
          .type = {output.declared.dtype, map_to_vector(*output.declared.shape, count)},
          .typing = graph::Typing::kPartial};
    };
    const std::vector<Handle> results = call_.builder().add_host_step(
        std::move(host_step), map_to_vector(continuation.outputs, dynamically_typed_value));
    for (int i = 0; i < count_of(results); ++i) {
      handles_[continuation.outputs[i].value] = results[i];
    }
  }

  const graph::Expansion& call_;
  const graph::Graph& source_;
  std::vector<Handle> handles_;
};

graph::Graph source_of(detail::Scratchpad& scratchpad, const std::vector<Value>& results,
                       int wanted) {
  Graph& graph = scratchpad.graph;
  if (graph.inputs().size() != scratchpad.inputs.size() || !graph.outputs().empty()) {
    throw Mistake("adds an input or an output to its graph");
  }
  if (count_of(results) < wanted) {
    fail<Mistake>("gives {} results, but the node has {}", results.size(), wanted);
  }
  for (int i = 0; i < wanted; ++i) {
    if (results[i].graph() != graph) throw Mistake("gives a value of another graph");
    graph.output(fmt::format("result {}", i), results[i]);
  }
  return containers::to_tensor_graph(builder::GraphState::of(graph).draft(), ops::registry()).graph;
}

}  // namespace

std::vector<Handle> detail::decompose(const UserDefinition& definition, graph::Expansion& call) {
  CallState state(Role::kDecomposition, definition, call);
  const Depth depth;
  graph::Graph source;
  Scratchpad scratchpad(state);
  state.scratchpad = &scratchpad;
  state.run([&] {
    if (Depth::levels() > kMaxDepth) {
      fail<Mistake>("is nested more than {} deep: it may be calling itself", kMaxDepth);
    }
    Expansion given(state);
    source = source_of(scratchpad, definition.decomposition(given), call.output_count());
  });
  return Replay(call, source, scratchpad.inputs).results();
}

Graph Expansion::graph() const { return state_.scratchpad->graph; }

Value Expansion::input(InputId input) const {
  return state_.scratchpad->operands[state_.passed.position(state_.op, input)];
}

Value Expansion::number(std::string_view name) const {
  return state_.scratchpad->operands[state_.passed.number_position(state_.op, name)];
}

Value Expansion::vector(const Shape& elements) const {
  const auto checked = [&](const Size& size) { return state_.checked(size); };
  const Handle known = state_.expansion->builder().known(DType::kInt64, {count_of(elements)},
                                                         map_to_vector(elements, checked));
  return state_.scratchpad->stand_in(known, "sizes");
}

int Expansion::output_count() const { return state_.expansion->output_count(); }

}  // namespace frit::op
