#include <algorithm>
#include <map>

#include "base/ranges.h"
#include "fusion/demand/live_tokens.h"
#include "fusion/demand/packing.h"

namespace frit::fusion {

std::vector<const graph::Port*> zero_padded_outputs(StageGraph& stage_graph, graph::Graph& graph,
                                                    const std::vector<Attention>& attentions,
                                                    const Tokens& tokens, const Masks& masks,
                                                    Tables& tables) {
  std::vector<PaddingPlan::PackedAttention> over_tokens;
  bool has_queries = false;
  for (const Attention& attention : attentions) {
    const std::optional<Tokens::Loops> loops = tokens.loops_of(attention);
    if (loops) over_tokens.push_back({&attention, *loops});
    has_queries = has_queries || (loops && loops->query);
  }
  // Keys that are not queries too, such as those of a cache, are not this call's padding.
  if (!has_queries) return {};

  const std::vector<ValueId> exposed = exposed_values(stage_graph);
  std::vector<const graph::Port*> zeroed;
  std::map<ValueId, ValueId> unzeroed;
  for (const graph::Port& output : graph.outputs) {
    const ValueId id = output.value;
    const std::optional<TokenAxes> axes = tokens.axes_of(id);
    if (!axes || masks.sources()[id] != Source::kActivation ||
        std::ranges::count(exposed, id) > 1) {
      continue;
    }
    const DType dtype = graph[id].type.dtype;
    const ValueId rows = tables.declare(graph::Type(graph[id].type));
    unzeroed[id] = rows;
    tables.fill(id, [&](loop::Builder& body, const std::vector<Expr>& index) {
      const Token token = token_at({.index = index}, *axes);
      const loop::Value is_real = is_seen(over_tokens, token, masks, tables, body);
      const loop::Value element = body.load(rows, dtype, index);
      return select(is_real, element, element.like(0));
    });
    zeroed.push_back(&output);
  }
  for (Definition& definition : stage_graph.definitions) {
    for_each_instruction(definition.stage, [&](Instruction& access) {
      if (access.is_access() && unzeroed.contains(access.ref)) access.ref = unzeroed[access.ref];
    });
  }
  return zeroed;
}

}  // namespace frit::fusion
