// Rewrites stages so that they skip padding.
#pragma once

#include "fusion/demand/padding_plan.h"
#include "fusion/demand/tables.h"

namespace frit::fusion {

/// Carries the plan out. A packed value has 1 for its batch axis, and room for all the tokens of
/// the batch on its position axis. Its stages have limits, which end at the last live token.
void pack_tokens(StageGraph& stage_graph, graph::Graph& graph, const PaddingPlan& plan,
                 const Tokens& tokens, const Masks& masks, Tables& tables);

/// Makes zeros of each output's rows for the tokens that no query sees. Only the outputs that are
/// activations change. Gives those outputs. All of `attentions` have a bias.
std::vector<const graph::Port*> zero_padded_outputs(graph::Graph& graph,
                                                    const std::vector<Attention>& attentions,
                                                    const Tokens& tokens, const Masks& masks,
                                                    Tables& tables);

}  // namespace frit::fusion
