// A byte has 256 values. So a costly chain of elementwise primitives from one tensor of bytes to
// another, such as a quantised activation, becomes a lookup in a table.
#include <algorithm>
#include <cstring>
#include <map>
#include <numeric>
#include <ranges>
#include <set>

#include "graph/fold.h"
#include "graph/lowering.h"
#include "ops/quantized/quantization.h"
#include "passes/passes.h"

namespace frit::passes {
namespace {

using graph::kAbsent;
using graph::Node;
using graph::ValueId;

constexpr int64_t kEntries = 256;
// Each table evaluates its own chain. With this limit, all the tables together take linear time.
constexpr int kMaxChainLength = 64;

// A lookup takes about as long as a dozen additions or multiplications.
bool is_costly(const loop::Instruction& instruction) {
  using enum loop::Op;
  return (instruction.op >= kSqrt && instruction.op <= kAtan) || instruction.op == kDiv ||
         instruction.op == kFmod || instruction.op == kPow;
}

// The primitives that compute each element of a value from the same element of `source`.
struct Chain {
  ValueId source = kAbsent;
  std::set<int> nodes;
  bool is_costly = false;
};

class TableMaker {
 public:
  TableMaker(graph::Graph& graph, const Context& context)
      : graph_(graph), context_(context), facts_(context.env.facts()) {}

  void run() {
    for (int i = 0; i < count_of(graph_.nodes); ++i) extend_chain(i);
    // The graph is walked backwards, so a chain gets no table if it only serves a longer chain.
    std::set<ValueId> needed;
    for (const graph::Port& output : graph_.outputs) needed.insert(output.value);
    const auto is_needed = [&](ValueId id) { return needed.contains(id); };
    for (Node& node : std::views::reverse(graph_.nodes)) {
      if (std::ranges::none_of(node.outputs, is_needed)) continue;
      const auto chain = chains_.find(node.outputs[0]);
      if (chain != chains_.end() && chain->second.is_costly && holds_bytes(node.outputs[0])) {
        look_up(node, chain->second);
      }
      needed.insert(node.inputs.begin(), node.inputs.end());
    }
    graph::remove_dead_nodes(graph_);
  }

 private:
  bool holds_bytes(ValueId id) const { return ops::kByteTypes.contains(graph_[id].type.dtype); }
  bool is_number(ValueId id) const {
    return graph_[id].constant && graph_[id].constant->size() == 1;
  }

  void extend_chain(int position) {
    const Node& node = graph_.nodes[position];
    if (node.action || graph::has_symbols(node.attributes)) return;
    Chain chain;
    for (const ValueId input : node.inputs) {
      if (is_number(input)) continue;
      const auto found = chains_.find(input);
      if (found == chains_.end() && !holds_bytes(input)) return;
      const Chain before = found == chains_.end() ? Chain{input} : found->second;
      if (chain.source != kAbsent && chain.source != before.source) return;
      if (graph_[input].type.shape != graph_[node.outputs[0]].type.shape) return;
      chain.source = before.source;
      chain.nodes.insert(before.nodes.begin(), before.nodes.end());
      chain.is_costly |= before.is_costly;
    }
    if (chain.source == kAbsent || count_of(chain.nodes) >= kMaxChainLength) return;
    if (!node.op->has(graph::Trait::kElementwise)) return;
    std::vector<std::string> faults;
    const loop::Stage stage = graph::lower(graph_, node, facts_, faults);
    // A check could fail for a byte that the data does not have.
    if (!faults.empty()) return;
    chain.nodes.insert(position);
    chain.is_costly |= std::ranges::any_of(stage.body, is_costly);
    chains_.emplace(node.outputs[0], std::move(chain));
  }

  // The chain as a graph that takes each byte in turn, in the order of their bits.
  graph::Graph on_every_byte(const Chain& chain) const {
    Tensor bytes = Tensor::empty(graph_[chain.source].type.dtype, {kEntries});
    std::iota(static_cast<uint8_t*>(bytes.data()), static_cast<uint8_t*>(bytes.data()) + kEntries,
              0);
    graph::Graph part;
    std::map<ValueId, ValueId> moved{
        {chain.source, part.add(graph::constant_value(std::make_shared<const Constant>(bytes)))}};
    const auto move_in = [&](ValueId& id) {
      if (!moved.contains(id)) {
        const graph::Value& value = graph_[id];
        const graph::Shape shape = is_number(id) ? graph::Shape() : graph::Shape{kEntries};
        moved[id] = part.add({.type = {value.type.dtype, shape}, .constant = value.constant});
      }
      id = moved[id];
    };
    for (const int position : chain.nodes) {
      Node& node = part.nodes.emplace_back(graph_.nodes[position]);
      std::ranges::for_each(node.inputs, move_in);
      std::ranges::for_each(node.outputs, move_in);
    }
    part.outputs.push_back({.value = part.nodes.back().outputs[0]});
    return part;
  }

  void look_up(Node& node, const Chain& chain) {
    const std::vector<ConstantPtr> results = context_.evaluate(on_every_byte(chain));
    if (results.empty()) return;
    Tensor words = Tensor::empty(DType::kUInt32, {kEntries / dtype_size(DType::kUInt32)});
    std::memcpy(words.data(), results[0]->data().get(), kEntries);
    const ValueId table =
        graph_.add(graph::constant_value(std::make_shared<const Constant>(words)));
    node.op = context_.registry.find("frit.LookUp");
    node.inputs = {chain.source, table};
    node.attributes = {{"dtype", results[0]->dtype()}};
  }

  graph::Graph& graph_;
  const Context& context_;
  sym::Facts facts_;  // a copy, to which lowering adds its indices
  std::map<ValueId, Chain> chains_;
};

}  // namespace

void use_tables(graph::Graph& graph, const Context& context) { TableMaker(graph, context).run(); }

}  // namespace frit::passes
