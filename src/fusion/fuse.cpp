#include "fusion/fuse.h"

#include "base/ranges.h"
#include "fusion/assemble.h"
#include "fusion/group.h"
#include "fusion/network.h"
#include "loop/verifier.h"

namespace frit::fusion {

Result fuse(const graph::Graph& graph, sym::Facts& facts, const Settings& settings) {
  Network network = lower_graph(graph, facts);
  if (settings.fuse) {
    inline_maps(network);
    append_epilogues(network);
  }
  Grouping grouping = form_groups(network, settings);

  ArrayTable arrays(graph);
  Result result{.refusals = std::move(grouping.refusals)};
  for (const Group& group : grouping.groups) {
    result.plan.launches.push_back(assemble(network, group, settings, arrays));
    loop::verify(result.plan.launches.back().kernel);
  }
  result.plan.outputs = map_to_vector(
      graph.outputs, [&](const graph::Port& output) { return arrays.of_value(output.value); });
  result.plan.arrays = arrays.all();
  return result;
}

}  // namespace frit::fusion
