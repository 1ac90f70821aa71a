#include "onnx/import.h"

#include <map>

#include <unordered_map>

#include "base/errors.h"
#include "base/ranges.h"
#include "base/text.h"
#include "graph/call.h"
#include "graph/fold.h"
#include "onnx/model_proto.h"
#include "onnx/node_order.h"
#include "onnx/upgrade.h"

namespace frit::onnx {
namespace {

using graph::ValueId;

bool is_constant(const NodeProto& node) {
  return node.domain.empty() && node.op_type == "Constant";
}

const graph::OpDef* find_op(const NodeProto& node, const graph::Registry& registry) {
  if (contains(node.op_type, '.')) return nullptr;
  const graph::OpDef* found = registry.find(
      fmt::format("{}{}{}", node.domain, node.domain.empty() ? "" : ".", node.op_type));
  return found != nullptr && found->is_public() ? found : nullptr;
}

void find_unknown_operators(const GraphProto& graph, const graph::Registry& registry,
                            std::map<std::string, std::string>& first_users) {
  for (const NodeProto& node : graph.nodes) {
    for (const GraphProto& body : node.bodies) find_unknown_operators(body, registry, first_users);
    if (is_constant(node) || find_op(node, registry) != nullptr) continue;
    const std::string_view dot = node.domain.empty() ? "" : ".";
    first_users.try_emplace(fmt::format("{}{}{}", node.domain, dot, node.op_type), node.origin());
  }
}

void refuse_unknown_operators(const ModelProto& model, const graph::Registry& registry) {
  std::map<std::string, std::string> first_users;
  find_unknown_operators(model.graph, registry, first_users);
  if (first_users.empty()) return;
  fail<UnsupportedError>("the model uses operators that Frit does not support: {}",
                         join(first_users, "; ", [](const auto& entry) {
                           return entry.first + ", in node " + entry.second;
                         }));
}

int64_t checked_opset(const ModelProto& model) {
  if (!model.opset) throw ModelError("the model does not say which ONNX opset it uses");
  if (*model.opset < kOldestOpset || *model.opset > kNewestOpset) {
    fail<UnsupportedError>("the model uses opset {}, but Frit supports {} to {}", *model.opset,
                           kOldestOpset, kNewestOpset);
  }
  return *model.opset;
}

// Reads one graph. A body has an importer of its own, which finds outer names through `outer`.
class Importer {
 public:
  Importer(const DataFolder& folder, const graph::Registry& registry, int64_t opset,
           Importer* outer = nullptr)
      : folder_(folder), registry_(registry), opset_(opset), outer_(outer) {}

  graph::Graph import(const GraphProto& model) {
    for (const std::string_view message : model.initializers) {
      const auto [name, tensor] = read_tensor(message, folder_);
      define(name, graph::constant_value(std::make_shared<Constant>(tensor)));
    }
    for (const std::string_view message : model.inputs) add_input(message);
    for (const NodeProto* node : in_dependency_order(model.nodes)) {
      is_constant(*node) ? add_constant(*node) : add_node(*node);
    }
    for (const std::string_view message : model.outputs) {
      const TensorInfo declared = read_value_info(message, "output").declared;
      graph_.outputs.push_back({declared, find(declared.name, "the graph's output")});
    }
    graph::remove_dead_nodes(graph_);
    return std::move(graph_);
  }

 private:
  ValueId define(std::string_view name, graph::Value value = {}) {
    value.name = name;
    const ValueId id = graph_.add(std::move(value));
    if (!name.empty() && !ids_.emplace(name, id).second) {
      fail<ModelError>("the model defines '{}' twice", name);
    }
    return id;
  }

  ValueId find(std::string_view name, std::string_view user) {
    if (const auto found = ids_.find(std::string(name)); found != ids_.end()) return found->second;
    if (outer_ == nullptr) fail<ModelError>("{} needs '{}', which nothing defines", user, name);
    captures_.push_back(outer_->find(name, user));
    graph_.inputs.push_back({{.name = std::string(name)}, define(name)});
    return graph_.inputs.back().value;
  }

  void add_input(std::string_view message) {
    const auto [declared, has_type] = read_value_info(message, "input");
    const auto known = ids_.find(declared.name);
    if (known != ids_.end() && graph_[known->second].constant) return;
    if (!has_type && outer_ == nullptr) fail<ModelError>("input '{}' has no type", declared.name);
    graph_.inputs.push_back({declared, define(declared.name)});
  }

  void add_constant(const NodeProto& proto) {
    const graph::Attributes attributes = read_attributes(proto, folder_);
    if (attributes.size() != 1 || proto.outputs.size() != 1) {
      fail<ModelError>("node {} needs one value and one output", proto.origin());
    }
    const ConstantPtr constant = as_constant(attributes.begin()->second);
    if (!constant) {
      fail<UnsupportedError>("node {} is a string, which Frit does not support", proto.origin());
    }
    define(proto.outputs[0], graph::constant_value(constant));
  }

  void add_bodies(const NodeProto& proto, graph::Node& node) {
    for (const graph::BodyDef& wanted : node.op->bodies()) {
      const auto body = std::ranges::find(proto.bodies, wanted.name, &GraphProto::attribute);
      if (body == proto.bodies.end())
        fail<ModelError>("node {} lacks its {}", node.origin, wanted.name);
      Importer inner(folder_, registry_, opset_, this);
      const auto graph = std::make_shared<const graph::Graph>(inner.import(*body));
      node.bodies.push_back({graph, count_of(inner.captures_)});
      node.inputs.insert(node.inputs.end(), inner.captures_.begin(), inner.captures_.end());
    }
    if (proto.bodies.size() > node.bodies.size()) {
      fail<ModelError>("node {} has a graph that it does not take", node.origin);
    }
  }

  void add_node(const NodeProto& proto) {
    graph::Node node{.op = find_op(proto, registry_),
                     .attributes = read_attributes(proto, folder_),
                     .origin = proto.origin()};
    for (const std::string_view name : proto.inputs) {
      node.inputs.push_back(name.empty() ? graph::kAbsent : find(name, "node " + node.origin));
    }
    add_bodies(proto, node);
    // A result that is not optional is computed even if the file has no use for it.
    const std::vector<graph::OperandDef>& wanted = node.op->outputs();
    for (const std::string_view name : proto.outputs) {
      const size_t position = std::min(node.outputs.size(), wanted.size() - 1);
      const bool is_surplus =
          node.outputs.size() > position && wanted.back().arity < Arity::kVariadic;
      const bool is_absent =
          name.empty() && (is_surplus || wanted[position].arity == Arity::kOptional);
      node.outputs.push_back(is_absent ? graph::kAbsent : define(name));
    }
    // Older opsets had optional outputs that the newest lacks.
    while (node.outputs.size() > 1 && node.outputs.back() == graph::kAbsent)
      node.outputs.pop_back();
    upgrade(node, opset_, graph_, registry_);
    graph::conform_to_definition(node);
    graph_.nodes.push_back(std::move(node));
  }

  const DataFolder& folder_;
  const graph::Registry& registry_;
  int64_t opset_;
  Importer* outer_;
  std::vector<ValueId> captures_;  // in the outer graph
  graph::Graph graph_;
  std::unordered_map<std::string, ValueId> ids_;
};

}  // namespace

graph::Graph import_model(std::string_view bytes, const DataFolder& folder,
                          const graph::Registry& registry) {
  const ModelProto model = parse_model(bytes);
  refuse_unknown_operators(model, registry);
  return Importer(folder, registry, checked_opset(model)).import(model.graph);
}

}  // namespace frit::onnx
