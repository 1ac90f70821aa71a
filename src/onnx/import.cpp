#include "onnx/import.h"

#include <map>
#include <unordered_map>

#include "base/errors.h"
#include "base/ranges.h"
#include "base/text.h"
#include "graph/call.h"
#include "onnx/mapped_file.h"
#include "onnx/model_proto.h"
#include "onnx/node_order.h"
#include "onnx/standard_form.h"
#include "onnx/upgrade.h"
#include "onnx/wire.h"

namespace frit::onnx {
namespace {

using graph::Draft;
using graph::ValueId;

bool is_constant(const NodeProto& node) {
  return node.domain.empty() && node.op_type == "Constant";
}

bool is_alias(const NodeProto& node) {
  return node.notes.form == kAliasForm && node.domain.empty() && node.op_type == "Identity" &&
         node.inputs.size() == 1 && node.outputs.size() == 1;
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

struct Reading {
  const DataFolder& folder;
  const graph::Registry& registry;
  int64_t opset;
  Draft draft;
};

// Reads one graph. A body has an importer of its own, which finds outer names through `outer`.
class Importer {
 public:
  Importer(Reading& reading, int scope, const Importer* outer = nullptr)
      : reading_(reading), draft_(reading.draft), scope_(scope), outer_(outer) {}

  void import(const GraphProto& model) {
    for (const std::string_view message : model.initializers) {
      const auto [name, tensor] = read_tensor(message, reading_.folder);
      bind(name, draft_.add_constant(std::make_shared<Constant>(tensor), name));
    }
    for (const std::string_view message : model.inputs) add_input(message);
    for (const NodeProto* node : in_dependency_order(model.nodes)) {
      if (is_constant(*node)) {
        add_constant(*node);
      } else if (is_alias(*node)) {
        bind(node->outputs[0], find(node->inputs[0], "node " + node->origin()));
      } else {
        add_node(*node);
      }
    }
    for (const std::string_view message : model.outputs) {
      const auto [declared, has_type] = read_value_info(message, "output");
      draft_.scopes[scope_].outputs.push_back(
          {declared, has_type, find(declared.name, "the graph's output")});
    }
  }

 private:
  ValueId bind(std::string_view name, ValueId id) {
    if (!name.empty() && !ids_.emplace(name, id).second) {
      fail<ModelError>("the model defines '{}' twice", name);
    }
    return id;
  }

  ValueId define(std::string_view name) {
    return bind(name, draft_.add(Draft::Value{.name = std::string(name), .scope = scope_}));
  }

  ValueId find(std::string_view name, std::string_view user) const {
    if (const auto found = ids_.find(std::string(name)); found != ids_.end()) return found->second;
    if (outer_ == nullptr) fail<ModelError>("{} needs '{}', which nothing defines", user, name);
    return outer_->find(name, user);
  }

  void add_input(std::string_view message) {
    const auto [declared, has_type] = read_value_info(message, "input");
    const auto known = ids_.find(declared.name);
    if (known != ids_.end() && draft_.values[known->second].is_constant()) return;
    if (!has_type && outer_ == nullptr) fail<ModelError>("input '{}' has no type", declared.name);
    draft_.scopes[scope_].inputs.push_back({declared, has_type, define(declared.name)});
  }

  void add_constant(const NodeProto& proto) {
    const graph::Attributes attributes = read_attributes(proto, reading_.folder);
    if (attributes.size() != 1 || proto.outputs.size() != 1) {
      fail<ModelError>("node {} needs one value and one output", proto.origin());
    }
    const ConstantPtr constant = as_constant(attributes.begin()->second);
    if (!constant) {
      fail<UnsupportedError>("node {} is a string, which Frit does not support", proto.origin());
    }
    bind(proto.outputs[0], draft_.add_constant(constant, std::string(proto.outputs[0])));
  }

  std::vector<int> add_bodies(const NodeProto& proto, const graph::Node& node) {
    std::vector<int> scopes;
    for (const graph::BodyDef& wanted : node.op->bodies()) {
      const auto body = std::ranges::find(proto.bodies, wanted.name, &GraphProto::attribute);
      if (body == proto.bodies.end()) {
        fail<ModelError>("node {} lacks its {}", node.origin, wanted.name);
      }
      scopes.push_back(draft_.add_scope(scope_));
      Importer(reading_, scopes.back(), this).import(*body);
    }
    if (proto.bodies.size() > scopes.size()) {
      fail<ModelError>("node {} has a graph that it does not take", node.origin);
    }
    return scopes;
  }

  void add_outputs(const NodeProto& proto, graph::Node& node) {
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
    while (node.outputs.size() > 1 && node.outputs.back() == graph::kAbsent) {
      node.outputs.pop_back();
    }
  }

  void add_node(const NodeProto& proto) {
    Draft::Step step{.name = std::string(proto.name),
                     .node = {.op = find_op(proto, reading_.registry),
                              .attributes = read_attributes(proto, reading_.folder),
                              .origin = proto.origin(),
                              .axis_names = proto.notes.layouts},
                     .scope = scope_,
                     .tags = proto.notes.tags};
    const std::string user = "node " + step.node.origin;
    for (const std::string_view name : proto.inputs) {
      step.node.inputs.push_back(name.empty() ? graph::kAbsent : find(name, user));
    }
    for (const std::string& name : proto.notes.after) {
      const int earlier = draft_.values[find(name, user)].producer;
      if (earlier != Draft::kNone) append_unique(step.predecessors, earlier);
    }
    step.bodies = add_bodies(proto, step.node);
    add_outputs(proto, step.node);
    upgrade(step.node, reading_.opset, draft_, reading_.registry);
    const int id = draft_.add(std::move(step));
    graph::conform_to_definition(draft_.steps[id].node);
    if (proto.notes.form == kWhileForm) restore_while(draft_, id, reading_.registry);
  }

  Reading& reading_;
  Draft& draft_;
  int scope_;
  const Importer* outer_;
  std::unordered_map<std::string, ValueId> ids_;
};

Draft import_model(std::string_view bytes, const DataFolder& folder,
                   const graph::Registry& registry) {
  const ModelProto model = parse_model(bytes);
  refuse_unknown_operators(model, registry);
  Reading reading{folder, registry, checked_opset(model)};
  Importer(reading, Draft::kOutermost).import(model.graph);
  return std::move(reading.draft);
}

}  // namespace

Draft import_file(const std::filesystem::path& path, const graph::Registry& registry) {
  const MappedFile file(path);
  try {
    return import_model(file.bytes(), path.parent_path(), registry);
  } catch (const ModelError& error) {
    fail<ModelError>("{}: {}", path.string(), error.what());
  }
}

Draft import_bytes(std::span<const std::byte> bytes, const graph::Registry& registry) {
  return import_model(as_text(bytes), std::nullopt, registry);
}

}  // namespace frit::onnx
