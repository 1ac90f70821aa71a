#include "fusion/titles.h"

#include <algorithm>

#include "base/text.h"
#include "graph/call.h"
#include "graph/op_def.h"

namespace frit::fusion {
namespace {

// A title has to fit a line of a table. The list of a step's nodes has the rest.
constexpr size_t kMaxOperators = 6;

// The operator as the model names it, which the importer may have replaced by another. The name
// closes the node's origin, in parentheses.
std::string_view operator_in(const graph::Node& node) {
  const std::string_view origin = node.origin;
  const size_t open = origin.rfind('(');
  if (open == std::string_view::npos || !origin.ends_with(')')) return node.op->short_name();
  const std::string_view name = origin.substr(open + 1, origin.size() - open - 2);
  return name.substr(name.rfind('.') + 1);
}

std::string with_detail(std::string_view title, std::string_view separator,
                        const graph::Graph& graph, const graph::Node& node) {
  const std::string detail = node.op->detail_of({graph, node});
  return fmt::format("{}{}{}", title, detail.empty() ? "" : separator, detail);
}

}  // namespace

OperatorTitles operator_titles(const graph::Graph& graph) {
  OperatorTitles titles;
  for (const graph::Node& node : graph.nodes) {
    titles.try_emplace(node.origin, with_detail(operator_in(node), " ", graph, node));
  }
  return titles;
}

// Views other than Concat cost nothing beside other work, so they are named only in a step that has
// no other work.
std::string step_title(const OperatorTitles& titles, const graph::Graph& graph,
                       const std::set<int>& nodes) {
  const auto is_view = [&](int id) {
    const graph::OpDef& op = *graph.nodes[id].op;
    return op.has(graph::Trait::kView) && !op.has(graph::Trait::kConcatenates);
  };
  const bool only_moves = std::ranges::all_of(nodes, is_view);
  std::vector<std::string_view> origins;
  std::vector<std::string> parts;
  for (const int id : nodes) {
    if (is_view(id) && !only_moves) continue;
    const graph::Node& node = graph.nodes[id];
    const auto known = titles.find(node.origin);
    const int place = position_or_append(origins, std::string_view(node.origin));
    if (place == count_of(parts)) {
      parts.emplace_back(known == titles.end() ? node.op->short_name() : known->second);
    }
    std::string& part = parts[place];
    if (!part.ends_with(node.op->detail_of({graph, node})))
      part = with_detail(part, ", ", graph, node);
  }
  std::vector<std::string> distinct;
  for (const std::string& part : parts) append_unique(distinct, part);
  if (distinct.size() > kMaxOperators) {
    distinct.resize(kMaxOperators);
    distinct.back() = "...";
  }
  return join(distinct, " + ", [](const std::string& part) { return part; });
}

}  // namespace frit::fusion
