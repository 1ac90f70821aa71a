// Finds attention by what its stages compute: a contraction, a softmax along its columns, and a
// contraction of the weights. A key whose weight is 0 then changes no result.
#pragma once

#include <vector>

#include "fusion/stage_graph.h"

namespace frit::fusion {

struct Attention {
  /// The positions of the definitions, in order. Only members read the results of all but the last.
  std::vector<int> members;
  /// The members' stages, which all use the indices of the scores.
  std::vector<Stage> stages;

  const Stage& scores() const { return stages.front(); }
  const loop::Axis& key() const { return scores().axes.back(); }
  /// The other axes of the scores, such as the batch, the heads and the queries.
  std::vector<loop::Axis> rows() const { return {scores().axes.begin(), scores().axes.end() - 1}; }
  std::vector<ValueId> results() const;
  /// The position in the graph of the node that messages name the attention by.
  int node(const StageGraph& stage_graph) const {
    return stage_graph.definitions[members.front()].main_node;
  }
};

std::vector<Attention> find_attentions(const StageGraph& stage_graph);

}  // namespace frit::fusion
