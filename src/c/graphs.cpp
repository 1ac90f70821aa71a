// Building graphs: their values, nodes and control flow.
#include "c/handles.h"

namespace frit::c {
namespace {

std::vector<Dimension> to_shape(std::span<const frit_dimension> sizes) {
  std::vector<Dimension> shape;
  for (const auto& [size, name] : sizes) {
    if (name != nullptr) {
      shape.emplace_back(std::string(name));
    } else if (size == -1) {
      shape.emplace_back(std::string());
    } else {
      shape.emplace_back(size);
    }
  }
  return shape;
}

// The graph of the first value among the operands.
frit_graph& graph_of(std::span<const frit_operand* const> operands, std::string_view op) {
  for (const frit_operand* operand : operands) {
    if (operand != nullptr && operand->graph != nullptr) return *operand->graph;
  }
  refuse("{}: none of its operands is a graph's value", op);
}

void hand_over(frit_graph& graph, const std::vector<Value>& values, std::span<frit_value*> places) {
  for (size_t i = 0; i < places.size(); ++i) places[i] = graph.keep(values.at(i));
}

std::vector<Operand> to_operands(std::span<frit_operand* const> handles) {
  std::vector<Operand> operands;
  for (const frit_operand* handle : handles) operands.push_back(handle->operand);
  return operands;
}

// Runs a callback, which is to set `count` results. If the callback fails after a call failed
// inside it, the failure keeps that call's message.
template <typename Callback>
std::vector<Operand> results_of(size_t count, const Callback& callback) {
  std::vector<frit_value*> results(count);
  const size_t failures = failure_count();
  if (const frit_status status = callback(results.data()); status != FRIT_OK) {
    throw Failure(status, failure_count() == failures ? "a callback failed" : frit_last_error());
  }
  return to_operands(full_list(results.data(), count, "a callback's results"));
}

Branch to_branch(frit_branch branch, void* context, size_t count) {
  return [=] { return results_of(count, [&](frit_value** out) { return branch(context, out); }); };
}

std::vector<Operand> run_part(frit_loop_part part, void* context, frit_graph& graph,
                              const std::vector<Value>& values, size_t count) {
  std::vector<frit_value*> handles(values.size());
  hand_over(graph, values, handles);
  return results_of(count, [&](frit_value** out) { return part(context, handles.data(), out); });
}

}  // namespace
}  // namespace frit::c

using namespace frit;
using namespace frit::c;

frit_status frit_graph_create(frit_graph** graph) {
  return giving(graph, [] { return new frit_graph{Graph()}; });
}

frit_status frit_graph_load(const char* path, frit_graph** graph) {
  return giving(graph, [&] {
    require(path, "the graph's path");
    return new frit_graph{load_graph(path)};
  });
}

frit_status frit_graph_save(const frit_graph* graph, const char* path) {
  return guarded([&] {
    require(graph, "the graph");
    require(path, "the graph's path");
    graph->graph.save(path);
  });
}

frit_status frit_graph_compile(const frit_graph* graph, const frit_attribute* options,
                               size_t option_count, frit_model** model) {
  return giving(model, [&] {
    require(graph, "the graph");
    const Options chosen = model_options({options, option_count, "the list of options"});
    return new_model(compile(graph->graph, chosen));
  });
}

void frit_graph_destroy(frit_graph* graph) { delete graph; }

frit_status frit_graph_input(frit_graph* graph, const char* name, frit_dtype dtype,
                             const frit_dimension* shape, int64_t rank, frit_value** value) {
  return giving(value, [&] {
    require(graph, "the graph");
    require(name, "the input's name");
    if (rank < -1) refuse("input '{}' cannot have the rank {}", name, rank);
    std::optional<std::vector<Dimension>> sizes;
    if (rank >= 0) sizes = to_shape(list(shape, rank, "the shape"));
    return graph->keep(graph->graph.input(name, from_c(dtype), sizes));
  });
}

frit_status frit_graph_constant(frit_graph* graph, const frit_tensor* tensor, frit_value** value) {
  return giving(value, [&] {
    require(graph, "the graph");
    require(tensor, "the tensor");
    return graph->keep(graph->graph.constant(tensor_of(*tensor, "a constant")));
  });
}

frit_status frit_graph_call(frit_graph* graph, const frit_call* call, frit_value** results,
                            size_t result_count) {
  return giving_all(results, result_count, [&] {
    const auto places = list(results, result_count, "the place for the results");
    Call given(call);
    NodeOptions options{.results = result_count_of(result_count)};
    given.options->read("name", options.name);
    given.options->finish();
    frit_graph& owner =
        graph != nullptr ? *graph : graph_of({call->operands, call->operand_count}, call->op);
    hand_over(owner, owner.graph.call(call->op, given.operands, given.attributes, options), places);
  });
}

frit_status frit_graph_output(frit_graph* graph, const char* name, const frit_operand* value) {
  return guarded([&] {
    require(graph, "the graph");
    require(name, "the output's name");
    require(value, "the output's value");
    graph->graph.output(name, value->operand);
  });
}

frit_status frit_graph_find_node(frit_graph* graph, const char* name, frit_node** node) {
  return giving(node, [&] {
    require(graph, "the graph");
    require(name, "the node's name");
    const std::vector<Node> nodes = graph->graph.nodes();
    const auto found = std::ranges::find(nodes, name, &Node::name);
    if (found == nodes.end()) refuse("the graph has no node '{}'", name);
    return graph->keep(*found);
  });
}

frit_status frit_value_info(frit_value* value, const frit_tensor_info** info) {
  return giving(info, [&] {
    require(value, "the value");
    const Value& found = value_of(*value, "what is described");
    if (!value->description) {
      value->description = std::make_unique<Description>("", found.dtype(), found.shape());
    }
    return value->description->info();
  });
}

frit_status frit_value_with_layout(const frit_value* value, const char* layout,
                                   frit_value** result) {
  return giving(result, [&] {
    require(value, "the value");
    require(layout, "the layout");
    const Value changed = value_of(*value, "what is given a layout").with_layout(layout);
    return value->graph->keep(changed);
  });
}

const char* frit_value_layout(const frit_value* value) {
  const Value* found = value == nullptr ? nullptr : std::get_if<Value>(&value->operand.content());
  return found == nullptr ? "" : found->layout().c_str();
}

frit_status frit_value_node(const frit_value* value, frit_node** node) {
  return giving(node, [&] {
    require(value, "the value");
    const std::optional<Node> found = value_of(*value, "what a node computes").node();
    if (!found) refuse("no node computes an input or a constant");
    return value->graph->keep(*found);
  });
}

const char* frit_node_name(const frit_node* node) {
  return node == nullptr ? "" : node->name.c_str();
}

frit_status frit_node_result(const frit_node* node, size_t index, frit_value** value) {
  return giving(value, [&] {
    require(node, "the node");
    const std::vector<Value> results = node->node.results();
    if (index >= results.size()) refuse("node '{}' has no result {}", node->name, index);
    return node->graph->keep(results[index]);
  });
}

frit_status frit_node_set_tag(frit_node* node, frit_attribute tag) {
  return guarded([&] {
    require(node, "the node");
    const Attributes one = AttributeList(&tag, 1, "the tag").convert();
    node->node.set_tag(tag.name, one.begin()->second);
  });
}

frit_status frit_node_tag(const frit_node* node, const char* name, const frit_attribute** tag) {
  return giving(tag, [&]() -> const frit_attribute* {
    require(node, "the node");
    require(name, "the tag's name");
    const Attributes tags = node->node.tags();
    const auto found = tags.find(name);
    if (found == tags.end()) return nullptr;
    return node->graph->tags.emplace_back(name, found->second).attribute();
  });
}

frit_status frit_node_run_after(frit_node* node, const frit_node* earlier) {
  return guarded([&] {
    require(node, "the node");
    require(earlier, "the earlier node");
    node->node.run_after(earlier->node);
  });
}

frit_status frit_cond(const frit_value* condition, frit_branch then, frit_branch otherwise,
                      void* context, frit_value** results, size_t result_count) {
  return giving_all(results, result_count, [&] {
    require(condition, "the condition");
    require(then, "the branch for true");
    require(otherwise, "the branch for false");
    const auto places = list(results, result_count, "the place for the results");
    const std::vector<Value> values =
        cond(value_of(*condition, "the condition"), to_branch(then, context, result_count),
             to_branch(otherwise, context, result_count));
    hand_over(*condition->graph, values, places);
  });
}

frit_status frit_case(const frit_value* index, const frit_branch* branches, size_t branch_count,
                      void* context, frit_value** results, size_t result_count) {
  return giving_all(results, result_count, [&] {
    require(index, "the index");
    const auto places = list(results, result_count, "the place for the results");
    std::vector<Branch> bodies;
    for (const frit_branch branch : full_list(branches, branch_count, "branches")) {
      bodies.push_back(to_branch(branch, context, result_count));
    }
    const std::vector<Value> values = case_of(value_of(*index, "the index"), bodies);
    hand_over(*index->graph, values, places);
  });
}

frit_status frit_while_loop(frit_loop_part condition, frit_loop_part body, void* context,
                            frit_operand* const* values, frit_value** results, size_t count) {
  return giving_all(results, count, [&] {
    require(condition, "the loop's condition");
    require(body, "the loop's body");
    const auto first = full_list(values, count, "values");
    const auto places = list(results, count, "the place for the results");
    frit_graph& graph = graph_of({values, count}, "while_loop");
    const auto test = [&](const std::vector<Value>& now) {
      return run_part(condition, context, graph, now, 1)[0];
    };
    const auto step = [&](const std::vector<Value>& now) {
      return run_part(body, context, graph, now, count);
    };
    hand_over(graph, while_loop(test, step, to_operands(first)), places);
  });
}
