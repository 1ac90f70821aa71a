#include "onnx/functions.h"

#include <map>
#include <tuple>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "base/fail.h"
#include "base/ranges.h"
#include "graph/draft.h"

namespace frit::onnx {
namespace {

// What the names of a function, or of a body in it, have become in one call.
struct Renaming {
  const Renaming* outer = nullptr;
  std::unordered_map<std::string_view, std::string_view> names;
};

struct CallSite {
  const FunctionProto& function;
  const NodeProto& caller;
  std::string prefix;
};

// The nodes that read a call's operands wait for whatever the call waits for.
void pass_on_edges(const NodeProto& caller, NodeProto& node) {
  const std::vector<std::string>& edges = caller.notes.after;
  const auto is_operand = [&](std::string_view name) {
    return !name.empty() && contains(caller.inputs, name);
  };
  if (edges.empty() || std::ranges::none_of(node.inputs, is_operand)) return;
  node.notes.after.insert(node.notes.after.end(), edges.begin(), edges.end());
}

class Inliner {
 public:
  explicit Inliner(ModelProto& model) : model_(model) {
    for (const FunctionProto& function : model.functions) {
      const NodeProto& head = function.head;
      if (!functions_.emplace(key_of(head), &function).second) {
        fail<ModelError>("the model defines the function '{}' twice", head.qualified_op());
      }
    }
    note_names(model.graph);
  }

  void inline_calls(GraphProto& graph, int depth) {
    for (NodeProto& node : std::exchange(graph.nodes, {})) {
      for (GraphProto& body : node.bodies) inline_calls(body, depth + 1);
      place(std::move(node), graph.nodes, depth);
    }
  }

 private:
  using Key = std::tuple<std::string_view, std::string_view, std::string_view>;

  static Key key_of(const NodeProto& node) { return {node.domain, node.op_type, node.overload}; }

  void note_names(const GraphProto& graph) {
    for (const auto* entries : {&graph.initializers, &graph.inputs, &graph.outputs}) {
      for (const NamedMessage& entry : *entries) taken_.insert(entry.name);
    }
    for (const NodeProto& node : graph.nodes) {
      taken_.insert(node.inputs.begin(), node.inputs.end());
      taken_.insert(node.outputs.begin(), node.outputs.end());
      for (const GraphProto& body : node.bodies) note_names(body);
    }
  }

  std::string_view keep(std::string name) { return model_.new_names.emplace_back(std::move(name)); }

  std::string_view fresh(const CallSite& call, std::string_view name) {
    std::string wanted = call.prefix + std::string(name);
    while (taken_.contains(wanted)) wanted = fmt::format("{}{}_{}", call.prefix, name, ++suffix_);
    return *taken_.insert(keep(std::move(wanted))).first;
  }

  // A name that the function does not define gets a fresh name, which nothing else defines either.
  std::string_view renamed(const CallSite& call, const Renaming& scope, std::string_view name) {
    if (name.empty()) return name;
    for (const Renaming* each = &scope; each != nullptr; each = each->outer) {
      if (const auto found = each->names.find(name); found != each->names.end()) {
        return found->second;
      }
    }
    return fresh(call, name);
  }

  void define(const CallSite& call, Renaming& scope, std::string_view name) {
    if (!name.empty() && !scope.names.contains(name)) scope.names[name] = fresh(call, name);
  }

  // A few functions that each call the next twice stand for more nodes than memory holds.
  void count_node(int depth) {
    if (depth > graph::kMaxNesting) {
      fail<ResourceError>("the model nests branches and loops more than {} deep",
                          graph::kMaxNesting);
    }
    if (++nodes_ <= kMaxNodes) return;
    fail<ResourceError>("the calls of the model's functions come to more than {} nodes", kMaxNodes);
  }

  void count_nodes(const GraphProto& body, int depth) {
    count_node(depth);
    for (const NodeProto& node : body.nodes) {
      count_node(depth);
      for (const GraphProto& inner : node.bodies) count_nodes(inner, depth + 1);
    }
  }

  // The node's names are final, and its bodies hold no calls.
  void place(NodeProto node, std::vector<NodeProto>& nodes, int depth) {
    const auto found = functions_.find(key_of(node));
    if (found == functions_.end()) {
      nodes.push_back(std::move(node));
      return;
    }
    const FunctionProto& function = *found->second;
    if (contains(running_, &function)) {
      fail<ModelError>("node {} calls a function that it is itself part of", node.origin());
    }
    if (count_of(running_) == graph::kMaxNesting) {
      fail<ResourceError>("the model's functions nest more than {} deep", graph::kMaxNesting);
    }
    running_.push_back(&function);
    expand({function, node, std::string(node.shown_name()) + "/"}, nodes, depth);
    running_.pop_back();
  }

  void expand(const CallSite& call, std::vector<NodeProto>& nodes, int depth) {
    const NodeProto& head = call.function.head;
    const NodeProto& caller = call.caller;
    if (caller.inputs.size() > head.inputs.size() || caller.outputs.size() > head.outputs.size()) {
      fail<ModelError>("node {} has {} inputs and {} outputs, but its function has {} and {}",
                       caller.origin(), caller.inputs.size(), caller.outputs.size(),
                       head.inputs.size(), head.outputs.size());
    }
    Renaming scope;
    for (size_t i = 0; i < head.inputs.size(); ++i) {
      scope.names[head.inputs[i]] = i < caller.inputs.size() ? caller.inputs[i] : "";
    }
    for (size_t i = 0; i < caller.outputs.size(); ++i) {
      if (caller.outputs[i].empty()) continue;
      const auto [known, is_new] = scope.names.try_emplace(head.outputs[i], caller.outputs[i]);
      if (is_new) continue;
      // The result is an input or an earlier result, and has a name already.
      count_node(depth);
      nodes.push_back({.name = caller.name,
                       .op_type = "Identity",
                       .inputs = {known->second},
                       .outputs = {caller.outputs[i]},
                       .notes = {.form = std::string(kAliasMarker)}});
    }
    copy_nodes(call, scope, call.function.nodes, nodes, depth);
  }

  void copy_nodes(const CallSite& call, Renaming& scope, const std::vector<NodeProto>& originals,
                  std::vector<NodeProto>& nodes, int depth) {
    for (const NodeProto& original : originals) {
      for (const std::string_view output : original.outputs) define(call, scope, output);
    }
    const auto rename = [&](std::string_view name) { return renamed(call, scope, name); };
    for (const NodeProto& original : originals) {
      count_node(depth);
      NodeProto node{.name = keep(call.prefix + std::string(original.shown_name())),
                     .op_type = original.op_type,
                     .domain = original.domain,
                     .overload = original.overload,
                     .opset = call.function.head.opset,
                     .inputs = map_to_vector(original.inputs, rename),
                     .outputs = map_to_vector(original.outputs, rename),
                     .notes = original.notes,
                     .remarks = original.remarks ? original.remarks : call.caller.remarks};
      for (std::string& name : node.notes.after) name = rename(name);
      pass_on_edges(call.caller, node);
      for (const GraphProto& body : original.bodies) {
        node.bodies.push_back(copy_body(call, scope, body, depth + 1));
      }
      for (const AttributeProto& attribute : original.attributes) {
        if (attribute.reference.empty()) {
          node.attributes.push_back(attribute);
        } else {
          resolve(call, scope, attribute, node, depth);
        }
      }
      place(std::move(node), nodes, depth);
    }
  }

  GraphProto copy_body(const CallSite& call, const Renaming& outer, const GraphProto& original,
                       int depth) {
    count_node(depth);
    GraphProto body{.attribute = original.attribute,
                    .initializers = original.initializers,
                    .inputs = original.inputs,
                    .outputs = original.outputs,
                    .name = original.name,
                    .remarks = original.remarks};
    Renaming scope{.outer = &outer};
    for (auto* entries : {&body.initializers, &body.inputs}) {
      for (NamedMessage& entry : *entries) {
        define(call, scope, entry.name);
        entry.name = renamed(call, scope, entry.name);
      }
    }
    copy_nodes(call, scope, original.nodes, body.nodes, depth);
    for (NamedMessage& output : body.outputs) output.name = renamed(call, scope, output.name);
    return body;
  }

  // The caller's value, or else the function's default. If neither exists, the attribute is left
  // out.
  void resolve(const CallSite& call, const Renaming& scope, const AttributeProto& attribute,
               NodeProto& node, int depth) {
    for (const NodeProto* giver : {&call.caller, &call.function.head}) {
      const auto value =
          std::ranges::find(giver->attributes, attribute.reference, &AttributeProto::name);
      if (value != giver->attributes.end()) {
        node.attributes.push_back({attribute.name, value->message, value->reference});
        return;
      }
      const auto body =
          std::ranges::find(giver->bodies, attribute.reference, &GraphProto::attribute);
      if (body == giver->bodies.end()) continue;
      if (giver == &call.caller) count_nodes(*body, depth + 1);
      node.bodies.push_back(giver == &call.caller ? *body
                                                  : copy_body(call, scope, *body, depth + 1));
      node.bodies.back().attribute = attribute.name;
      return;
    }
  }

  ModelProto& model_;
  std::map<Key, const FunctionProto*> functions_;
  std::vector<const FunctionProto*> running_;
  std::unordered_set<std::string_view> taken_;
  int64_t suffix_ = 0;
  int64_t nodes_ = 0;
};

}  // namespace

void inline_functions(ModelProto& model) {
  if (!model.functions.empty()) Inliner(model).inline_calls(model.graph, 0);
}

}  // namespace frit::onnx
