// An operand that is read as words has to be in memory in its own order, and so is often a view
// that could not be inlined. If the view's source lies in that order already, the copy is not
// needed.
#include <algorithm>
#include <map>

#include "base/ranges.h"
#include "fusion/stage_graph.h"

namespace frit::fusion {
namespace {

bool copies_in_order(const StageGraph& stage_graph, const Definition& map) {
  const loop::Body& body = map.stage.body;
  return map.is_plain_map() && body.size() == 2 && body[0].op == Op::kLoad &&
         !stage_graph.is_word(body[0]) && body[0].dtype == body[1].dtype &&
         stage_graph.element_count(body[0].ref) == stage_graph.element_count(map.result()) &&
         stage_graph.offset(body[0]) == stage_graph.offset(body[1]);
}

}  // namespace

void read_words_in_place(StageGraph& stage_graph) {
  const graph::Graph& graph = stage_graph.graph;
  const std::vector<int> producers = stage_graph.producers();
  std::map<ValueId, ValueId> sources;
  for (const Definition& map : stage_graph.definitions) {
    if (!copies_in_order(stage_graph, map)) continue;
    const ValueId source = map.stage.body[0].ref;
    const bool is_plain = graph[source].rank() > 0 && !graph[source].given_strides;
    if (is_plain && producers[source] != loop::kNone && !sources.contains(source))
      sources[map.result()] = source;
  }
  // A copy that has other readers stays.
  for (const graph::Port& output : graph.outputs) sources.erase(output.value);
  for (const graph::Node& node : graph.nodes) {
    if (node.action) std::ranges::for_each(node.inputs, [&](ValueId id) { sources.erase(id); });
  }
  for (const Definition& reader : stage_graph.definitions) {
    if (reader.stage.is_update()) sources.erase(reader.result());
    for (const Instruction* load : reader.loads()) {
      if (!stage_graph.is_word(*load)) sources.erase(load->ref);
    }
  }
  std::erase_if(stage_graph.definitions,
                [&](const Definition& map) { return sources.contains(map.result()); });
  for (Definition& reader : stage_graph.definitions) {
    for (Instruction& load : reader.stage.inner) {
      if (load.op != Op::kLoad || !sources.contains(load.ref)) continue;
      // The index on the innermost axis counts all the elements.
      const graph::Value& source = graph[sources[load.ref]];
      std::vector<Expr> index(source.rank());
      index[source.axis_order().back()] = stage_graph.offset(load);
      index.emplace_back(stage_graph.word_form(load).stride);
      load.index = std::move(index);
      load.ref = sources[load.ref];
    }
  }
}

}  // namespace frit::fusion
