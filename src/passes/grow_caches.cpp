// A cache's past and present each become the first entries of a buffer, whose capacity is a size of
// its own. A host step goes from one buffer to the other:
//
//   present = Join(past, new)    becomes    past = Stride(past_buffer)
//                                           present_buffer = <host step>(past_buffer, new)
//                                           present = Stride(present_buffer)
//
// The slices are views, which fusion inlines, so attention reads the buffer where it lies. The
// runtime chooses the buffers and their capacities for each call. So one variant serves a cache
// that is copied and a cache that grows in place.
#include <fmt/core.h>

#include <algorithm>
#include <iterator>

#include "base/ranges.h"
#include "graph/formulas.h"
#include "graph/lowering.h"
#include "graph/op_def.h"
#include "passes/passes.h"

namespace frit::passes {
namespace {

using exec::WriteCache;
using graph::Graph;
using graph::Node;
using graph::Shape;
using graph::Trait;
using graph::ValueId;

graph::Port* port_of(std::vector<graph::Port>& ports, ValueId id) {
  const auto found = std::ranges::find(ports, id, &graph::Port::value);
  return found == ports.end() ? nullptr : &*found;
}

WriteCache::Mode mode_named(std::string_view name) {
  if (name == "circular") return WriteCache::Mode::kCircular;
  return name == "truncating" ? WriteCache::Mode::kTruncating : WriteCache::Mode::kLinear;
}

class CacheRewriter {
 public:
  CacheRewriter(Graph& graph, const Context& context)
      : graph_(graph), context_(context), read_counts_(graph.values.size()) {
    for (const Node& node : graph.nodes) {
      for (const ValueId input : node.inputs) ++read_counts_[input];
    }
  }

  void run() {
    for (Node& node : graph_.nodes) {
      const std::optional<WriteCache> action = as_cache(node);
      action ? rewrite(std::move(node), *action) : nodes_.push_back(std::move(node));
    }
    std::ranges::move(nodes_, std::back_inserter(slices_of_inputs_));
    graph_.nodes = std::move(slices_of_inputs_);
    graph::remove_dead_nodes(graph_);
  }

 private:
  // An input that one cache has taken is no port any more, so a second cache leaves it alone.
  std::optional<WriteCache> as_cache(const Node& node) const {
    if (node.action || node.inputs.empty() || port_of(graph_.inputs, node.inputs[0]) == nullptr ||
        port_of(graph_.outputs, node.outputs[0]) == nullptr) {
      return std::nullopt;
    }
    std::optional<WriteCache> action = how_written(node);
    if (!action || !(graph_[node.inputs[0]].is_stored || graph_[node.outputs[0]].is_stored)) {
      return action;
    }
    context_.refusals.push_back(
        {node.origin, "a cache is copied if another step needs the cache without gaps"});
    return std::nullopt;
  }

  std::optional<WriteCache> how_written(const Node& node) const {
    const graph::Call call(graph_, node);
    const Shape& past = graph_[node.inputs[0]].type.shape;
    if (node.op->has(Trait::kWritesCache)) {
      WriteCache action{.mode = mode_named(call.attribute<std::string>("mode")),
                        .axis = static_cast<int>(call.integer("axis"))};
      if (call.has_attribute("used_length")) {
        action.used_length = call.attribute<Shape>("used_length")[0];
      }
      return action;
    }
    // An input of a fixed length cannot take the longer output back.
    if (node.op->has(Trait::kConcatenates) && !past[call.integer("axis")].constant()) {
      return WriteCache{.axis = static_cast<int>(call.integer("axis"))};
    }
    // Sharing a small tensor would save nothing, and make the tensor read-only.
    const bool is_small =
        sym::product(past).constant().value_or(INT64_MAX) <= graph::kMaxReadElements;
    return !is_small && is_plain_copy(node) ? std::optional(WriteCache{}) : std::nullopt;
  }

  bool is_plain_copy(const Node& node) const {
    if (node.inputs.size() != 1 || graph_[node.inputs[0]].type != graph_[node.outputs[0]].type) {
      return false;
    }
    std::vector<std::string> faults;
    const loop::Stage stage = graph::lower(graph_, node, context_.env.facts(), faults);
    const loop::Body& body = stage.body;
    return stage.kind == loop::Stage::Kind::kMap && body.size() == 2 &&
           body[0].op == loop::Op::kLoad && body[0].index == body[1].index;
  }

  void rewrite(Node node, WriteCache action) {
    const ValueId past = node.inputs[0];
    const ValueId present = node.outputs[0];
    action.is_only_reader = read_counts_[past] == 1;
    node.inputs[0] = give_buffer(*port_of(graph_.inputs, past), action.axis, action.past);
    node.outputs[0] = give_buffer(*port_of(graph_.outputs, present), action.axis, action.present);
    for (ValueId& operand : node.inputs) operand = in_memory(operand, node.origin);
    if (node.op->has(Trait::kWritesCache)) std::swap(node.inputs[1], node.inputs[2]);
    node.action = action;

    slices_of_inputs_.push_back(slice(node.inputs[0], past, node.origin));
    Node view = slice(node.outputs[0], present, node.origin);
    nodes_.push_back(std::move(node));
    nodes_.push_back(std::move(view));
  }

  // Points the port at a new value, which is the port's value with room on the axis.
  ValueId give_buffer(graph::Port& port, int axis, WriteCache::Extent& extent) {
    graph::Value buffer = graph_[port.value];
    graph_[port.value].name.clear();
    extent.length = buffer.type.shape[axis];
    const size_t number = context_.env.contract().sources.size();
    extent.capacity = context_.env.new_size(
        {.kind = sym::Source::Kind::kCapacity, .name = fmt::format("capacity{}", number)}, 0);
    buffer.type.shape[axis] = extent.capacity;
    return port.value = graph_.add(std::move(buffer));
  }

  // A tensor of sizes has no memory, so a host step gets a copy.
  ValueId in_memory(ValueId id, const std::string& origin) {
    if (graph_[id].contents) {
      const ValueId copy = graph_.add({.type = graph_[id].type});
      nodes_.push_back(slice(std::exchange(id, copy), copy, origin));
    }
    graph_[id].is_stored = true;
    return id;
  }

  // The node that takes `part` from the start of `whole`.
  Node slice(ValueId whole, ValueId part, const std::string& origin) const {
    const Shape& shape = graph_[part].type.shape;
    return {.op = context_.registry.find("frit.Stride"),
            .inputs = {whole},
            .outputs = {part},
            .attributes = {{"starts", Shape(shape.size(), 0)},
                           {"steps", Shape(shape.size(), 1)},
                           {"shape", shape}},
            .origin = origin};
  }

  Graph& graph_;
  const Context& context_;
  std::vector<int> read_counts_;
  std::vector<Node> slices_of_inputs_;
  std::vector<Node> nodes_;
};

}  // namespace

void grow_caches(Graph& graph, const Context& context) {
  if (context.is_model && !context.target.is_accelerator) CacheRewriter(graph, context).run();
}

}  // namespace frit::passes
