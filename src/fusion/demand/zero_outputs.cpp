#include "fusion/demand/live_tokens.h"
#include "fusion/demand/packing.h"

namespace frit::fusion {

std::vector<const graph::Port*> zero_padded_outputs(graph::Graph& graph,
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

  std::vector<const graph::Port*> zeroed;
  for (graph::Port& output : graph.outputs) {
    const ValueId rows = output.value;
    const std::optional<TokenAxes> axes = tokens.axes_of(rows);
    if (!axes || masks.sources()[rows] != Source::kActivation) continue;
    // Other readers keep the rows as they are.
    const DType dtype = graph[rows].type.dtype;
    output.value = graph.add(graph[rows]);
    graph[rows].given_strides.reset();
    tables.fill(output.value, [&](loop::Builder& body, const std::vector<Expr>& index) {
      const Token token = token_at({.index = index}, *axes);
      const loop::Value is_real = is_seen(over_tokens, token, masks, tables, body);
      const loop::Value element = body.load(rows, dtype, index);
      return select(is_real, element, element.like(0));
    });
    zeroed.push_back(&output);
  }
  return zeroed;
}

}  // namespace frit::fusion
