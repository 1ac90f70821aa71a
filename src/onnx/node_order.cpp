#include "onnx/node_order.h"

#include <queue>
#include <unordered_map>

#include "base/fail.h"
#include "base/ranges.h"

namespace frit::onnx {
namespace {

Names names_captured(const GraphProto& body) {
  Names names;
  for (const NodeProto& node : body.nodes) names.merge(names_read(node));
  for (const NamedMessage& output : body.outputs) names.insert(output.name);
  for (const NamedMessage& input : body.inputs) names.erase(input.name);
  for (const NamedMessage& tensor : body.initializers) names.erase(tensor.name);
  for (const NodeProto& node : body.nodes) {
    for (const std::string_view output : node.outputs) names.erase(output);
  }
  return names;
}

}  // namespace

Names names_read(const NodeProto& node) {
  Names names(node.inputs.begin(), node.inputs.end());
  names.insert(node.notes.after.begin(), node.notes.after.end());
  for (const GraphProto& body : node.bodies) names.merge(names_captured(body));
  return names;
}

std::vector<const NodeProto*> in_dependency_order(const std::vector<NodeProto>& nodes) {
  std::unordered_map<std::string_view, int> producers;
  for (int i = 0; i < count_of(nodes); ++i) {
    for (const std::string_view output : nodes[i].outputs) producers.emplace(output, i);
  }
  std::vector<int> waiting(nodes.size());
  std::vector<std::vector<int>> readers(nodes.size());
  std::priority_queue<int, std::vector<int>, std::greater<>> ready;
  for (int i = 0; i < count_of(nodes); ++i) {
    for (const std::string_view input : names_read(nodes[i])) {
      if (input.empty() || !producers.contains(input)) continue;
      readers[producers[input]].push_back(i);
      ++waiting[i];
    }
    if (waiting[i] == 0) ready.push(i);
  }
  std::vector<const NodeProto*> order;
  while (!ready.empty()) {
    const int next = ready.top();
    ready.pop();
    order.push_back(&nodes[next]);
    for (const int reader : readers[next]) {
      if (--waiting[reader] == 0) ready.push(reader);
    }
  }
  for (int i = 0; i < count_of(nodes); ++i) {
    if (waiting[i] > 0) fail<ModelError>("node {} depends on a cycle", nodes[i].origin());
  }
  return order;
}

}  // namespace frit::onnx
