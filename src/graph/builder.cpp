#include "graph/builder.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "base/fail.h"
#include "base/ranges.h"
#include "base/text.h"
#include "graph/expansion.h"
#include "graph/fold.h"

namespace frit::graph {
namespace {

// One loop reads all of a node's operands, and LLVM's time grows with the square of the operand
// count. So an associative operator with more operands than this becomes a tree.
constexpr size_t kMaxOperands = 32;

}  // namespace

const Value& Handle::value() const { return builder->graph()[id]; }

Shape Handle::shape() const { return builder->env().facts().simplify(value().type.shape); }

Handle Handle::like(double number) const {
  return builder->scalar(Scalar::from_real(dtype(), number));
}

Builder::Builder(const Registry& registry, sym::ShapeEnv& env, Setting setting)
    : registry_(&registry),
      env_(&env),
      graph_{.values = std::move(setting.values)},
      formulas_(graph_, env, setting.inputs),
      infer_body_(std::move(setting.infer_body)),
      target_(setting.target) {}

Handle Builder::input(const TensorInfo& declared, Shape shape, std::optional<Shape> strides) {
  const Handle handle = add({.name = declared.name,
                             .type = {declared.dtype, std::move(shape)},
                             .given_strides = std::move(strides)});
  graph_.inputs.push_back({declared, handle.id});
  ports_.insert(handle.id);
  return handle;
}

Handle Builder::constant(ConstantPtr constant) { return add(constant_value(std::move(constant))); }

Handle Builder::scalar(Scalar value) {
  return constant(Constant::of(value.dtype(), {}, {&value, 1}));
}

Handle Builder::known(DType dtype, const Integers& shape, std::vector<Expr> contents) {
  return add(known_value(dtype, shape, std::move(contents)));
}

void Builder::set_origin(const std::string& origin) {
  origin_ = origin;
  env_->set_asker("node " + origin);
}

std::vector<Handle> Builder::call(Node node) {
  node.origin = origin_;
  conform_to_definition(node);
  for (const ValueId input : node.inputs) {
    if (input != kAbsent) simplify(graph_[input]);
  }
  check_dtypes_and_values(Call(graph_, node), target_);
  if (const std::string_view other = node.op->overload_for(Call(graph_, node)); !other.empty()) {
    node.op = registry_->find(other);
    return call(std::move(node));
  }
  while (node.op->has(Trait::kAssociative) && node.inputs.size() > kMaxOperands) {
    node.inputs = results_of_runs(node);
  }
  for (int i = 0; i < count_of(node.operands()); ++i) {
    if (node.inputs[i] == kAbsent || !node.op->input_at(i).is_contiguous) continue;
    node.inputs[i] = in_memory({this, node.inputs[i]}).id;
  }
  if (node.op->decomposition()) return decompose(std::move(node));
  const Handle result = add_primitive(std::move(node));
  if (std::optional<Value> folded = fold(graph_, graph_.nodes.back(), *env_)) {
    graph_.nodes.pop_back();
    graph_[result.id] = std::move(*folded);
  }
  return {result};
}

Handle Builder::call(std::string_view op, const std::vector<Handle>& inputs,
                     Attributes attributes) {
  return call(make_node(op, inputs, std::move(attributes))).front();
}

std::vector<Handle> Builder::add_host_step(Node node, std::vector<Value> results) {
  node.origin = origin_;
  for (ValueId& input : node.inputs) input = in_memory({this, input}).id;
  std::vector<Handle> handles;
  for (Value& result : results) {
    for (Expr& size : result.type.shape) size = sym::max(size, 0);
    simplify(result);
    handles.push_back(add(std::move(result)));
    node.outputs.push_back(handles.back().id);
  }
  graph_.nodes.push_back(std::move(node));
  return handles;
}

// The caller gets every output as an array of its own, so some node must write each output.
void Builder::output(const TensorInfo& declared, Handle value, std::optional<Shape> strides) {
  if (ports_.contains(value.id) || value.value().is_known() || strides) {
    set_origin(in_quotes(declared.name) + " (output)");
    value = copy(value);
  }
  graph_[value.id].name = declared.name;
  graph_[value.id].given_strides = std::move(strides);
  graph_.outputs.push_back({declared, value.id});
  ports_.insert(value.id);
}

Graph Builder::finish() {
  for (Value& value : graph_.values) simplify(value);
  graph_.nodes = take_nodes();
  remove_dead_nodes(graph_);
  return std::move(graph_);
}

std::vector<Node> Builder::take_nodes() {
  std::vector<Node> nodes;
  std::vector<int> begins;  // for each entry of `nodes`, where its range begins
  auto next = decomposed_.begin();
  for (int i = 0; i < count_of(graph_.nodes); ++i) {
    nodes.push_back(std::move(graph_.nodes[i]));
    begins.push_back(i);
    for (; next != decomposed_.end() && next->end == i + 1; ++next) {
      const auto kept = std::ranges::lower_bound(begins, next->begin) - begins.begin();
      std::move(nodes.begin() + kept, nodes.end(), std::back_inserter(next->node.decomposition));
      nodes.resize(kept);
      nodes.push_back(std::move(next->node));
      begins.resize(kept + 1);
    }
  }
  graph_.nodes.clear();
  decomposed_.clear();
  return nodes;
}

std::vector<Handle> Builder::decompose(Node node) {
  const int begin = count_of(graph_.nodes);
  const ValueId first_new_value = count_of(graph_.values);
  Expansion expansion(*this, node);
  std::vector<Handle> results = node.op->decomposition()(expansion);
  if (count_of(graph_.nodes) == begin) return results;
  node.outputs = map_to_vector(results, [&](Handle result) {
    return result.id >= first_new_value && !result.value().is_known() ? result.id : kAbsent;
  });
  decomposed_.push_back({std::move(node), begin, count_of(graph_.nodes)});
  return results;
}

Node Builder::make_node(std::string_view op, const std::vector<Handle>& inputs,
                        Attributes attributes) {
  const OpDef* definition = registry_->find(op);
  if (definition == nullptr) bug(fmt::format("there is no operator {}", op));
  return {.op = definition,
          .inputs = map_to_vector(inputs, [](Handle input) { return input.id; }),
          .outputs = {0},
          .attributes = std::move(attributes),
          .origin = origin_};
}

std::vector<ValueId> Builder::results_of_runs(const Node& node) {
  std::vector<ValueId> results;
  for (std::span rest(node.inputs); !rest.empty();) {
    const std::span run = rest.first(std::min(rest.size(), kMaxOperands));
    results.push_back(call({.op = node.op,
                            .inputs = {run.begin(), run.end()},
                            .outputs = node.outputs,
                            .attributes = node.attributes})
                          .front()
                          .id);
    rest = rest.subspan(run.size());
  }
  return results;
}

Handle Builder::add(Value value) {
  if (value.rank() > kMaxRank) {
    fail<ResourceError>("{} needs a tensor with {} axes, and the limit is {}",
                        value.name.empty() ? "node " + origin_ : in_quotes(value.name),
                        value.rank(), kMaxRank);
  }
  return {this, graph_.add(std::move(value))};
}

Handle Builder::add_primitive(Node node) {
  Inference inference(graph_, node, *env_);
  const Handle result = add({.type = node.op->shape_rule()(inference)});
  simplify(graph_[result.id]);
  node.outputs = {result.id};
  graph_.nodes.push_back(std::move(node));
  return result;
}

// A tensor of sizes has no memory, and a value with given strides is not row-major, so both are
// copied.
Handle Builder::in_memory(Handle value) {
  if (value.value().contents || value.value().given_strides) value = copy(value);
  graph_[value.id].is_stored = true;
  return value;
}

Handle Builder::copy(Handle value) {
  return add_primitive(make_node("frit.Reinterpret", {value}, {{"shape", value.shape()}}));
}

void Builder::simplify(Value& value) const {
  value.type.shape = env_->facts().simplify(value.type.shape);
  if (value.contents) value.contents = env_->facts().simplify(*value.contents);
}

Handle call(std::string_view op, const std::vector<Handle>& inputs, Attributes attributes) {
  return inputs.front().builder->call(op, inputs, std::move(attributes));
}

}  // namespace frit::graph
